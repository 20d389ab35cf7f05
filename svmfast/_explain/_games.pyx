"""The vectors' shares for rows of X, summed over the background. games.h defines them."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memset

from svmfast._simd._memory cimport allocate, doubles, ints
from svmfast._simd._routines cimport Routines, routines_for


cdef extern from "games.h" nogil:
    enum:
        BLOCK
        MOST_LANES
        MAX_NODES
        MAX_DEGREE
        SCRATCH
        EXPONENTIAL
        POWER
        RATIO
        COSINE
        DOTS
        MINIMA
        SQUARES
        ABSOLUTES
        CHI_SQUARES

    ctypedef struct Game:
        int form
        int product
        int distance
        int degree
        double scale
        double offset
        double tolerance
        const double* nodes
        const double* weights
        const double* errors
        const double* series
        const double* slopes
        int n_reaches
        const double* reaches
        const int64_t* starts
        const double* rates
        const double* amounts

    ctypedef struct Pair:
        double* x
        double* r
        double* panel
        double* unlisted
        int32_t* ends
        char* differs
        int32_t* places
        int32_t n_groups
        int32_t n_players
        int n_vectors

    ctypedef double Play(const Game*, const Pair*, void*, double*) noexcept nogil
    Play* play_beside(const Routines*)


BLOCK_VECTORS = BLOCK
LARGEST_RULE = MAX_NODES
LARGEST_DEGREE = MAX_DEGREE

cdef dict FORMS = {"exponential": EXPONENTIAL, "power": POWER, "ratio": RATIO, "cosine": COSINE}
cdef dict SUMS = {
    "dots": DOTS,
    "minima": MINIMA,
    "squares": SQUARES,
    "absolutes": ABSOLUTES,
    "chi_squares": CHI_SQUARES,
}
# Steps between two chances for Ctrl-C: some hundredths of a second.
cdef double POLL_STEPS = 2e7


# As Samples has them. Without `columns`, every entry is stored.
cdef struct Rows:
    const double* values
    const int64_t* starts
    const int32_t* columns


cdef const double* first_double(const double[::1] array) noexcept:
    return &array[0] if array.shape[0] else NULL


cdef const int32_t* first_int(const int32_t[::1] array) noexcept:
    return &array[0] if array is not None and array.shape[0] else NULL


cdef const int64_t* first_long(const int64_t[::1] array) noexcept:
    return &array[0]


cdef Rows rows_of(samples) except *:
    return Rows(
        first_double(samples.values), first_long(samples.starts), first_int(samples.columns)
    )


cdef Game game_of(game) except *:
    """It points into the arrays of `game`."""
    return Game(
        FORMS[game.form], SUMS[game.product], SUMS[game.distance], game.degree, game.scale,
        game.offset, game.tolerance,
        first_double(game.rules.nodes), first_double(game.rules.weights),
        first_double(game.rules.errors),
        first_double(game.cumulants.series), first_double(game.cumulants.slopes),
        len(game.sums.reaches), first_double(game.sums.reaches), first_long(game.sums.starts),
        first_double(game.sums.rates), first_double(game.sums.amounts),
    )


@cython.final
cdef class Worker:
    """One thread's memory, for a `Job` of _shares.py."""

    cdef list memory
    cdef Game game
    cdef Play* play
    cdef Rows X, background, vectors, entries
    cdef const int32_t* owners
    cdef bint is_sparse
    cdef Py_ssize_t n_background
    cdef Pair pair
    cdef int32_t n_listed
    cdef int32_t* listed  # the pair's columns
    cdef int32_t* line_of  # by column: its line in the panel, plus 1. Others write to a spare line.
    cdef int32_t* place_of  # by player: its place among the row's entries
    cdef double* sums  # a line for each of those
    cdef void* scratch
    cdef double n_steps  # since the last poll

    def __init__(self, job):
        cdef list memory = [job]
        cdef Py_ssize_t n_lines = job.most_columns
        self.memory = memory
        self.game = game_of(job.game)
        self.play = play_beside(routines_for(False))
        self.X = rows_of(job.X)
        self.background = rows_of(job.background)
        self.vectors = rows_of(job.vectors)
        self.entries = Rows(NULL, first_long(job.starts), first_int(job.players))
        self.owners = first_int(job.owners)
        self.is_sparse = job.players is not None
        self.n_background = len(job.background)
        self.pair.x = doubles(memory, n_lines)
        self.pair.r = doubles(memory, n_lines)
        self.pair.panel = doubles(memory, (n_lines + 1) * BLOCK) + BLOCK
        self.pair.unlisted = doubles(memory, BLOCK)
        self.pair.ends = ints(memory, n_lines)
        self.pair.differs = <char*>allocate(memory, n_lines)
        self.pair.places = ints(memory, n_lines)
        self.listed = ints(memory, n_lines)
        self.line_of = ints(memory, len(job.owners) + 1)
        self.place_of = ints(memory, len(job.owners))
        self.sums = doubles(memory, job.most_entries * BLOCK)
        self.scratch = doubles(memory, n_lines * SCRATCH)

    def fill(self, double[:, ::1] shares, Py_ssize_t first_row, Py_ssize_t first_vector,
             Py_ssize_t first_item, Py_ssize_t end_item, poll):
        """`shares` has the vectors from `first_vector` on, by the entries from `first_row` on.
        An item is a row with a block of vectors."""
        cdef Py_ssize_t n_blocks = (shares.shape[0] + BLOCK - 1) // BLOCK
        cdef Py_ssize_t item, row, vector, entry
        with nogil:
            for item in range(first_item, end_item):
                row = first_row + item // n_blocks
                vector = item % n_blocks * BLOCK
                entry = self.entries.starts[row] - self.entries.starts[first_row]
                self.pair.n_vectors = min(<Py_ssize_t>BLOCK, shares.shape[0] - vector)
                self.add_up(row, first_vector + vector, poll)
                self.write(row, &shares[vector, 0] + entry, shares.shape[1])

    cdef int add_up(self, Py_ssize_t row, Py_ssize_t first_vector, poll) except -1 nogil:
        cdef int64_t first = self.entries.starts[row]
        cdef Py_ssize_t n_entries = self.entries.starts[row + 1] - first
        cdef Py_ssize_t place, other
        for place in range(n_entries):
            self.place_of[self.entries.columns[first + place] if self.is_sparse else place] = place
        memset(self.sums, 0, n_entries * BLOCK * sizeof(double))
        if not self.is_sparse:
            self.pack_dense(first_vector)
        for other in range(self.n_background):
            if self.is_sparse:
                self.merge(row, other)
                self.pack_sparse(first_vector)
            else:
                self.pair.x = <double*>self.X.values + self.X.starts[row]
                self.pair.r = <double*>self.background.values + self.background.starts[other]
            self.group()
            if self.pair.n_players:
                self.n_steps += self.play(&self.game, &self.pair, self.scratch, self.sums)
            if self.n_steps > POLL_STEPS:
                self.n_steps = 0
                with gil:
                    poll()
        return 0

    cdef void write(self, Py_ssize_t row, double* shares, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t place, lane
        for place in range(self.entries.starts[row + 1] - self.entries.starts[row]):
            for lane in range(self.pair.n_vectors):
                shares[lane * stride + place] = self.sums[place * BLOCK + lane]

    cdef void merge(self, Py_ssize_t row, Py_ssize_t other) noexcept nogil:
        """List the columns of two sparse rows."""
        cdef int64_t i = self.X.starts[row]
        cdef int64_t j = self.background.starts[other]
        cdef int64_t end_i = self.X.starts[row + 1]
        cdef int64_t end_j = self.background.starts[other + 1]
        cdef int32_t of_x, of_r
        cdef int32_t line = 0
        while i < end_i or j < end_j:
            of_x = self.X.columns[i] if i < end_i else INT32_MAX
            of_r = self.background.columns[j] if j < end_j else INT32_MAX
            self.listed[line] = min(of_x, of_r)
            self.pair.x[line] = self.X.values[i] if of_x <= of_r else 0
            self.pair.r[line] = self.background.values[j] if of_r <= of_x else 0
            i += of_x <= of_r
            j += of_r <= of_x
            line += 1
        self.n_listed = line

    cdef void group(self) noexcept nogil:
        """A player's columns are neighbours."""
        cdef Pair pair = self.pair
        cdef int32_t line, owner
        cdef bint differs = False
        pair.n_groups = 0
        pair.n_players = 0
        for line in range(self.n_listed):
            owner = self.owners[self.listed[line]]
            differs |= pair.x[line] != pair.r[line]
            if line + 1 == self.n_listed or self.owners[self.listed[line + 1]] != owner:
                pair.ends[pair.n_groups] = line + 1
                pair.differs[pair.n_groups] = differs
                pair.places[pair.n_players] = self.place_of[owner]
                pair.n_groups += 1
                pair.n_players += differs
                differs = False
        self.pair = pair

    cdef void pack_dense(self, Py_ssize_t first_vector) noexcept nogil:
        cdef const double* vectors = self.vectors.values + self.vectors.starts[first_vector]
        cdef Py_ssize_t width = self.vectors.starts[1]
        cdef Py_ssize_t line, lane
        self.n_listed = width
        for line in range(width):
            self.listed[line] = line
            for lane in range(self.pair.n_vectors):
                self.pair.panel[line * BLOCK + lane] = vectors[lane * width + line]
        self.pad()

    cdef void pack_sparse(self, Py_ssize_t first_vector) noexcept nogil:
        """The unlisted entries are added up, since a difference of sums could lose its digits."""
        cdef Rows vectors = self.vectors
        cdef double* spare = self.pair.panel - BLOCK
        cdef bint is_squared = self.game.distance == SQUARES
        cdef Py_ssize_t line, lane, entry
        cdef double value, unlisted
        memset(self.pair.panel, 0, <Py_ssize_t>self.n_listed * BLOCK * sizeof(double))
        for line in range(self.n_listed):
            self.line_of[self.listed[line]] = line + 1
        for lane in range(self.pair.n_vectors):
            unlisted = 0
            for entry in range(vectors.starts[first_vector + lane],
                               vectors.starts[first_vector + lane + 1]):
                line = self.line_of[vectors.columns[entry]]
                value = vectors.values[entry]
                spare[line * BLOCK + lane] = value
                value *= line == 0
                unlisted += value * value if is_squared else fabs(value)
            self.pair.unlisted[lane] = unlisted
        for line in range(self.n_listed):
            self.line_of[self.listed[line]] = 0
        self.pad()

    cdef void pad(self) noexcept nogil:
        """Spare lanes repeat the last vector, so that they ask for no larger rule."""
        cdef Py_ssize_t last = self.pair.n_vectors - 1
        cdef Py_ssize_t line, lane
        for lane in range(last + 1, (last // MOST_LANES + 1) * MOST_LANES):
            self.pair.unlisted[lane] = self.pair.unlisted[last]
            for line in range(self.n_listed):
                self.pair.panel[line * BLOCK + lane] = self.pair.panel[line * BLOCK + last]
