"""A Newton step on the free variables, kept inside their box.

SMO soon finds most of the free set, but if its block of K is badly conditioned, it takes millions
of steps to level their gradient. One factorisation, U'U = K + a small diagonal, does that at once.
The diagonal makes it a proximal step, which exists however singular K is.

The step may carry some variables out of the box. These *blocking* variables are moved towards their
goal, and the first to reach a bound is *fixed* there, which bends the others' way. That needs only
their block of the inverse. Then all the variables' moves are found again, until no new one blocks.
Each group's sum is held in the same way, as one more thing that is fixed.

Nothing is freed here, and nothing is trusted: _newton_round.pyx checks the gain, and SMO goes on.
"""

cimport cython
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from svmfast._simd._memory cimport Workspace
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._thresholds cimport list_threshold
from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._routines cimport MAX_WIDTH, in_order, routines_for, padded, read, write
from svmfast._dual._active_set cimport ActiveSet
from svmfast._dual._iterate cimport is_free
from svmfast._dual._working_set cimport MAX_BYTES, block_bytes
from svmfast._linalg._kernel_cholesky cimport (
    Factor, band_bytes, factor_bytes, factorise, plan_factor, solve_back, solve_forward,
)


cdef enum:
    # Each search for blocking variables starts a new panel, so slots may outnumber members.
    SPARE_SLOTS = 256
    VECTOR_BYTES = 128  # more than all the vectors below take, for one member and one slot
    ROW_STAGGER = 8  # as in _working_set

cdef double MAX_STEP_BYTES = MAX_BYTES
list_threshold("newton.MAX_STEP_BYTES", &MAX_STEP_BYTES)
# The diagonal, in units of the bound on an entry's rounding.
cdef double FLOAT32_DAMPING = 1
cdef double FLOAT64_DAMPING = 30
cdef double LEAST_DAMPING = 1e-3  # of the members' mean, for rows that are nearly 0
# A step that loses was spoilt by rounding, and the next would be too. So the diagonal grows, and
# comes down more slowly while steps gain, as in the method of Levenberg and Marquardt.
cdef double AFTER_LOSS = 4
cdef double AFTER_GAIN = 0.5
# A variable this far on its way to a bound gets a slot if the last panel has one to spare.
cdef double NEAR_MISS = 0.5
# The work of a multiply-add in squares, of one in a pass over memory, and of a visit to a slot.
cdef double SQUARE_COST = 0.4
cdef double PASS_COST = 4
cdef double SLOT_COST = 64


cdef inline int number_cost(bint float32) noexcept nogil:
    """A number's size in float32s, which its work is in proportion to."""
    return 1 if float32 else 2


cdef Py_ssize_t slot_limit(const Factor* f, Py_ssize_t n_variables) noexcept nogil:
    """The most slots that fit beside the factor."""
    cdef double room = min(MAX_STEP_BYTES, <double>block_bytes(n_variables))
    room -= factor_bytes(f) + VECTOR_BYTES * (padded(f.n) + SPARE_SLOTS)
    cdef double half = (f.depth * f.line / f.width / sizeof(double) + ROW_STAGGER + 1) / 2.0
    cdef double most = sqrt(half * half + max(room, 0) / sizeof(double)) - half
    return min(<Py_ssize_t>most, padded(f.n) + SPARE_SLOTS) // MAX_WIDTH * MAX_WIDTH


cdef double factor_work(const Factor* f, KernelReader reader) noexcept nogil:
    return f.depth * (f.depth + f.width) * (
        reader.entry_cost + SQUARE_COST * number_cost(f.float32) * (f.depth + 2 * f.width) / 6)


cdef double step_work(Py_ssize_t n_free, Py_ssize_t n_variables,
                      KernelReader reader) noexcept nogil:
    cdef Factor f = plan_factor(n_free, reader.float32)
    if n_free < 3 or slot_limit(&f, n_variables) < SPARE_SLOTS:
        return INFINITY
    return factor_work(&f, reader) + 3 * f.width * fixing_work(f.depth, f.float32)


cdef double fixing_work(Py_ssize_t n_free, bint float32) noexcept nogil:
    return n_free * (SLOT_COST + SQUARE_COST * number_cost(float32) * n_free / 2)


cdef void solve_panels(void* newton, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Factor* f = &(<Newton>newton).factor
    cdef Py_ssize_t i
    for i in range((<Newton>newton).first_panel + first, (<Newton>newton).first_panel + end):
        solve_forward(f, (<Newton>newton).panels + i * f.depth * f.line,
                      (<Newton>newton).first_square[i])


cdef void couple_panels(void* newton, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """Items are the pairs of a new panel and any panel."""
    cdef const Factor* f = &(<Newton>newton).factor
    cdef double[MAX_WIDTH * MAX_WIDTH] square
    cdef Py_ssize_t item, a, b, i, j, top
    cdef double product
    cdef Py_ssize_t n_panels = (<Newton>newton).n_slots // f.width
    cdef Py_ssize_t stride = (<Newton>newton).max_slots + ROW_STAGGER
    cdef char* panels = (<Newton>newton).panels
    cdef double* coupling = (<Newton>newton).coupling
    for item in range(first, end):
        a = (<Newton>newton).first_panel + item // n_panels
        b = item % n_panels
        if b > a:
            continue
        top = max((<Newton>newton).first_square[a], (<Newton>newton).first_square[b]) * f.width
        memset(square, 0, f.square)
        f.routines.subtract_products(square, panels + (a * f.depth + top) * f.line,
                                     panels + (b * f.depth + top) * f.line, f.depth - top)
        for j in range(f.width):
            for i in range(f.width):
                product = -read(square, j * f.width + i, f.float32)
                coupling[(b * f.width + j) * stride + a * f.width + i] = product
                coupling[(a * f.width + i) * stride + b * f.width + j] = product


@cython.final
cdef class Newton:
    def __init__(self, Workspace workspace):
        self.workspace = workspace

    cdef bint solve(self, ActiveSet active, Py_ssize_t n_free, KernelReader reader) except -1 nogil:
        cdef Py_ssize_t i, group, first_slot
        cdef Factor* f = &self.factor
        self.lay_out(n_free, active.n, reader.float32)
        self.load(active, reader)
        factorise(f, reader, self.rows, self.move)
        self.work = factor_work(f, reader)
        self.n_slots = 0
        self.n_fixed = 0
        cdef char* panel = self.open_panel(0)
        for i in range(self.size):
            write(panel + i * f.line, 0, self.slope[i], f.float32)
            write(panel + i * f.line, 1 + active.group_of(self.members[i]), 1, f.float32)
        self.couple(0, reader)
        for group in range(active.n_groups):
            self.fix(1 + group, 0)
        while True:
            self.find_move()
            first_slot = self.n_slots
            if not self.add_blocking():
                return False
            if self.n_slots == first_slot:
                return self.apply_moves(active)
            self.couple(first_slot, reader)
            self.approach_goal(reader)

    cdef void note_step(self, bint gained) noexcept nogil:
        self.caution = max(self.caution * (AFTER_GAIN if gained else AFTER_LOSS), 1)

    cdef int lay_out(self, Py_ssize_t n, Py_ssize_t n_variables, bint float32) except -1 nogil:
        cdef Factor* f = &self.factor
        self.size = n
        f[0] = plan_factor(n, float32)
        self.max_slots = slot_limit(f, n_variables)
        cdef Py_ssize_t room = padded(n) + SPARE_SLOTS
        cdef Py_ssize_t panel_bytes = self.max_slots // f.width * f.depth * f.line
        cdef Py_ssize_t coupling_bytes = self.max_slots * (self.max_slots + ROW_STAGGER) * (
            sizeof(double))
        self.workspace.reserve(room * VECTOR_BYTES + factor_bytes(f) + panel_bytes + coupling_bytes,
                               MAX_BYTES)
        self.slope = <double*>self.workspace.take(room * sizeof(double))
        self.coef = <double*>self.workspace.take(room * sizeof(double))
        self.start = <double*>self.workspace.take(room * sizeof(double))
        self.lower = <double*>self.workspace.take(room * sizeof(double))
        self.upper = <double*>self.workspace.take(room * sizeof(double))
        self.move = <double*>self.workspace.take(room * sizeof(double))
        self.now = <double*>self.workspace.take(room * sizeof(double))
        self.goal = <double*>self.workspace.take(room * sizeof(double))
        self.multiplier = <double*>self.workspace.take(room * sizeof(double))
        self.reduced_moves = <double*>self.workspace.take(room * sizeof(double))
        self.weights = <double*>self.workspace.take(room * sizeof(double))
        self.fixed_rows = <void**>self.workspace.take(room * sizeof(void*))
        self.members = <int32_t*>self.workspace.take(room * sizeof(int32_t))
        self.rows = <int32_t*>self.workspace.take(room * sizeof(int32_t))
        self.slot_of = <int32_t*>self.workspace.take(room * sizeof(int32_t))
        self.member_at = <int32_t*>self.workspace.take(room * sizeof(int32_t))
        self.fixed = <int32_t*>self.workspace.take(room * sizeof(int32_t))
        self.first_square = <int32_t*>self.workspace.take(room * sizeof(int32_t))
        f.band = <char*>self.workspace.take(band_bytes(f))
        f.panels = <char*>self.workspace.take(factor_bytes(f) - band_bytes(f))
        self.panels = <char*>self.workspace.take(panel_bytes)
        self.coupling = <double*>self.workspace.take(coupling_bytes)
        return 0

    cdef void load(self, ActiveSet active, KernelReader reader) noexcept nogil:
        """Leaves the damping in `move`. Slopes are measured from their group's mean."""
        cdef Py_ssize_t group, position, first
        cdef Py_ssize_t i = 0
        cdef double value, slope_sum
        cdef double rounding
        cdef double total = 0
        cdef double damping = FLOAT32_DAMPING if reader.float32 else FLOAT64_DAMPING
        cdef int32_t v
        for group in range(active.n_groups):
            first = i
            slope_sum = 0
            for position in range(active.group_start[group], active.group_start[group + 1]):
                v = active.variable_at[position]
                value = active.coef[v]
                if is_free(value, active.lower[v], active.upper[v]):
                    self.members[i] = v
                    self.rows[i] = active.rows[v]
                    self.slot_of[i] = 0
                    self.start[i] = value
                    self.coef[i] = value
                    self.lower[i] = 0 if active.epsilon > 0 and value > 0 else active.lower[v]
                    self.upper[i] = 0 if active.epsilon > 0 and value < 0 else active.upper[v]
                    self.slope[i] = active.gradient[position] + active.up[position]
                    self.move[i] = reader.roundoff[self.rows[i]] ** 2
                    slope_sum += self.slope[i]
                    total += self.move[i]
                    i += 1
            for position in range(first, i):
                self.slope[position] -= slope_sum / (i - first)
        for i in range(self.size):
            rounding = max(self.move[i], LEAST_DAMPING * total / self.size)
            self.move[i] = rounding * self.caution * damping

    cdef char* open_panel(self, Py_ssize_t first_member) noexcept nogil:
        cdef Factor* f = &self.factor
        cdef Py_ssize_t slot
        cdef Py_ssize_t first = first_member // f.width
        cdef char* panel = self.panels + self.n_slots // f.width * f.depth * f.line
        self.first_square[self.n_slots // f.width] = <int32_t>first
        memset(panel + first * f.square, 0, (f.n_panels - first) * f.square)
        for slot in range(self.n_slots, self.n_slots + f.width):
            self.member_at[slot] = -1
            self.now[slot] = 0
        self.n_slots += f.width
        return panel

    cdef bint add_blocking(self) noexcept nogil:
        """Give a slot to each member that `move` takes out of its box, if there is room."""
        cdef Factor* f = &self.factor
        cdef Py_ssize_t i
        cdef Py_ssize_t slot = self.n_slots
        cdef Py_ssize_t count = 0
        cdef char* panel = NULL
        cdef double* reach = self.weights
        cdef double bound
        for i in range(self.size):
            bound = self.upper[i] if self.move[i] > 0 else self.lower[i]
            reach[i] = 0 if self.slot_of[i] else self.move[i] / (bound - self.start[i])
            count += reach[i] > 1
        cdef Py_ssize_t spare = (f.width - count % f.width) % f.width
        if slot + count + spare > self.max_slots:
            return False
        for i in range(self.size):
            if reach[i] > 1 or (reach[i] > NEAR_MISS and spare > 0):
                if reach[i] <= 1:
                    spare -= 1
                if slot == self.n_slots:
                    panel = self.open_panel(i)
                write(panel + i * f.line, slot % f.width, 1, f.float32)
                self.member_at[slot] = <int32_t>i
                self.slot_of[i] = <int32_t>slot
                slot += 1
        return True

    cdef int couple(self, Py_ssize_t first_slot, KernelReader reader) except -1 nogil:
        """Find the new slots' couplings, and their goals given what is fixed so far."""
        cdef Factor* f = &self.factor
        cdef Py_ssize_t slot, number
        cdef Py_ssize_t n_new = self.n_slots - first_slot
        cdef double work = n_new * f.depth * SQUARE_COST * number_cost(f.float32)
        work = work * (f.depth + self.n_slots) / 3
        self.first_panel = first_slot // f.width
        parallel_for(solve_panels, <void*>self, n_new // f.width, reader.threads_for(work))
        parallel_for(couple_panels, <void*>self, n_new // f.width * (self.n_slots // f.width),
                     reader.threads_for(work))
        for slot in range(first_slot, self.n_slots):
            self.goal[slot] = self.coupling[slot]
        for number in range(self.n_fixed):
            self.eliminate(number, first_slot)
        work += PASS_COST * n_new * self.n_fixed ** 2 / 2
        self.work += work
        return reader.spend(work)

    cdef int approach_goal(self, KernelReader reader) except -1 nogil:
        """Go from `now` to `goal`, fixing each blocking variable that meets a bound on the way."""
        cdef Py_ssize_t slot, i, first
        cdef double change, room, length, work
        while True:
            first = -1
            length = 1
            for slot in range(self.n_slots):
                i = self.member_at[slot]
                change = self.goal[slot] - self.now[slot]
                if i >= 0:
                    room = (self.upper[i] if change > 0 else self.lower[i]) - self.start[i]
                    room = fabs(room - self.now[slot])
                    if room < length * fabs(change):
                        first = slot
                        length = room / fabs(change)
            if first >= 0:
                i = self.member_at[first]
                change = self.goal[first] - self.now[first]
                self.coef[i] = self.upper[i] if change > 0 else self.lower[i]
            for slot in range(self.n_slots):
                self.now[slot] += length * (self.goal[slot] - self.now[slot])
            if first < 0:
                return 0
            self.fix(first, self.coef[i] - self.start[i])
            work = self.n_slots * (SLOT_COST + PASS_COST * self.n_fixed)
            self.work += work
            reader.spend(work)

    cdef void fix(self, Py_ssize_t slot, double value) noexcept nogil:
        """Hold a slot's move at `value`: one step of Cholesky's method on the couplings."""
        cdef double* row = self.coupling + slot * (self.max_slots + ROW_STAGGER)
        cdef double pivot = row[slot]
        cdef Py_ssize_t number
        self.member_at[slot] = -1
        for number in range(self.n_fixed):
            pivot -= (<double*>self.fixed_rows[number])[slot] ** 2
        # With a smaller pivot, the other fixed slots hold this one already.
        if pivot > row[slot] * (FLT_EPSILON if self.factor.float32 else DBL_EPSILON):
            number = self.n_fixed
            self.fixed[number] = <int32_t>slot
            self.fixed_rows[number] = row
            self.n_fixed += 1
            self.multiplier[slot] = sqrt(pivot)
            self.reduced_moves[number] = (value - self.goal[slot]) / self.multiplier[slot]
            self.eliminate(number, 0)

    cdef void eliminate(self, Py_ssize_t number, Py_ssize_t first_slot) noexcept nogil:
        """From this slot on, take the earlier fixed slots out of one's row, and bend the goals."""
        cdef double* row = <double*>self.fixed_rows[number]
        cdef double[MAX_WIDTH] weights
        cdef Py_ssize_t k, slot, count
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t own = self.fixed[number]
        cdef Py_ssize_t width = routines_for(False).width
        cdef double scale = 1 / (row[own] if first_slot else self.multiplier[own])
        cdef double reduced_move = self.reduced_moves[number]
        while first < number:
            count = min(number - first, MAX_WIDTH)
            for k in range(count):
                weights[k] = -(<double*>self.fixed_rows[first + k])[own]
            for k in range(first_slot // width, self.n_slots // width):
                routines_for(False).weigh(self.fixed_rows + first, in_order, <int>count,
                                          k * width, weights, row + k * width)
            first += count
        if not first_slot:
            row[own] = self.multiplier[own] ** 2
        for slot in range(first_slot, self.n_slots):
            row[slot] *= scale
            self.goal[slot] += reduced_move * row[slot]

    cdef void find_move(self) noexcept nogil:
        """Every member's move, under the slopes and the multipliers of the fixed slots."""
        cdef Factor* f = &self.factor
        cdef Py_ssize_t number, later, panel, top
        cdef const double* row
        cdef double multiplier
        memset(self.multiplier, 0, self.n_slots * sizeof(double))
        for number in range(self.n_fixed - 1, -1, -1):
            row = <double*>self.fixed_rows[number]
            multiplier = self.reduced_moves[number]
            for later in range(number + 1, self.n_fixed):
                multiplier -= row[self.fixed[later]] * self.multiplier[self.fixed[later]]
            self.multiplier[self.fixed[number]] = multiplier / row[self.fixed[number]]
        self.multiplier[0] = 1
        memset(self.move, 0, f.depth * sizeof(double))
        for panel in range(self.n_slots // f.width):
            top = self.first_square[panel] * f.width
            f.routines.add_row_dots(self.panels + (panel * f.depth + top) * f.line, f.depth - top,
                                    self.multiplier + panel * f.width, self.move + top)
        solve_back(f, self.move)
        self.work += PASS_COST * number_cost(f.float32) * f.depth * (f.depth / 2 + self.n_slots)

    cdef bint apply_moves(self, ActiveSet active) noexcept nogil:
        """Make the moves, and let the variables that stay free make up each group's sum."""
        cdef double[2] lack = [0, 0]
        cdef double[2] size = [0, 0]
        cdef Py_ssize_t[2] n_still_free = [0, 0]
        cdef Py_ssize_t i, group, turn
        cdef double value, rounding
        for i in range(self.size):
            group = active.group_of(self.members[i])
            if self.coef[i] == self.start[i]:
                self.coef[i] = min(max(self.start[i] + self.move[i], self.lower[i]), self.upper[i])
            if not isfinite(self.move[i] + self.coef[i]):
                return False
            lack[group] += self.start[i] - self.coef[i]
            size[group] += fabs(self.start[i]) + fabs(self.coef[i])
            n_still_free[group] += self.lower[i] < self.coef[i] < self.upper[i]
        for turn in range(2):  # in equal parts; failing that, whoever has room takes the rest
            for i in range(self.size):
                group = active.group_of(self.members[i])
                if turn == 0 and self.lower[i] < self.coef[i] < self.upper[i]:
                    value = self.coef[i] + lack[group] / n_still_free[group]
                    n_still_free[group] -= 1
                elif turn == 1 and fabs(lack[group]) > 4 * DBL_EPSILON * size[group]:
                    value = self.coef[i] + lack[group]
                else:
                    continue
                rounding = 4 * DBL_EPSILON * size[group]  # land on a bound that is within rounding
                if value <= self.lower[i] + rounding:
                    value = self.lower[i]
                elif value >= self.upper[i] - rounding:
                    value = self.upper[i]
                lack[group] -= value - self.coef[i]
                self.coef[i] = value
        return True
