"""Newton's method on the primal, under the l2 penalty. All outputs step together.

A squared loss is piecewise quadratic, so Newton's method with a line search ends in a few steps
(Mangasarian 2002; Keerthi and DeCoste 2005). Its Hessian is I plus a sum over the *free* rows,
those outside their zones.

The other losses have a kink. The method of multipliers rounds it off, and minimises a series of
such piecewise quadratics: each is centred on the last one's duals, and has a larger penalty
parameter, sigma.

A free intercept keeps its 1 in I, as damping: with no free row the Hessian would be singular.

The loop runs without the GIL. The `Passes` that it needs are described in `_newton.pyi`.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from svmfast._simd._memory cimport allocate, doubles
from svmfast._linear._design cimport address
from svmfast._linear._iterates cimport MAX_TRIALS, CompiledPasses, Iterates, noise
from svmfast._linear._vectors cimport Gap, RowSums, product

import numpy as np

from svmfast._linalg._compiled_cholesky import solve_shifted
from svmfast._linear._truncated import truncated_direction

# A line search ends when the slope has fallen to this share.
cdef double FLAT = 0.05
# The multipliers move once a step promises less than this share of the rows' gap. Sigma then
# grows: more if that took few steps.
cdef double SETTLED = 0.03
cdef double SIGMA_GROWTH = 4
cdef double SLOW_SIGMA_GROWTH = 2

cdef enum:
    QUICK_STEPS = 3
    # On tiny values nothing is gained until sigma has grown to match. So this many recentrings,
    # which span float64's digits, count as progress while the gap is above the noise.
    MAX_IDLE_RECENTRINGS = 26


cdef array_of(const double* values, shape):
    result = np.empty(shape)
    memcpy(address(result), values, result.nbytes)
    return result


cdef int copy_to(double* out, values) except -1:
    values = np.ascontiguousarray(values, np.float64)
    memcpy(out, address(values), values.nbytes)
    return 0


@cython.final
cdef class PythonPasses(CompiledPasses):
    """Passes that are written in Python."""

    cdef object passes, recentre, solve, sums
    cdef Py_ssize_t n_active, n
    cdef int n_threads

    def __init__(self, passes, shape, recentre, solve, int n_threads):
        self.passes = passes
        self.n_active, self.n = shape
        self.recentre = recentre
        self.solve = solve
        self.n_threads = n_threads

    cdef int evaluate_at(self, const double* w) except -1 nogil:
        with gil:
            self.sums = self.passes.evaluate(array_of(w, (self.n_active, self.n)))
        return 0

    cdef int aim_at(self, const double* direction) except -1 nogil:
        with gil:
            self.passes.aim(array_of(direction, (self.n_active, self.n)))
        return 0

    cdef int measure_line(self, const double* steps, double* losses) except -1 nogil:
        with gil:
            return copy_to(losses, self.passes.along(array_of(steps, self.n_active)))

    cdef int move_by(self, const double* steps) except -1 nogil:
        with gil:
            self.sums = self.passes.move(array_of(steps, self.n_active))
        return 0

    cdef int recentre_by(self, const double* factors) except -1 nogil:
        with gil:
            self.sums = self.recentre(array_of(factors, self.n_active).tolist())
        return 0

    cdef int read_sums(self, RowSums* sums, double* dual_weights) except -1 nogil:
        with gil:
            copy_to(<double*>sums, np.transpose(self.sums[:3]))
            return copy_to(dual_weights, self.sums.dual_weights)

    cdef int keep_only(self, const uint8_t* mask) except -1 nogil:
        with gil:
            self.passes.keep(np.frombuffer(mask[:self.n_active], bool).copy())
            self.n_active = mask[:self.n_active].count(1)
        return 0

    cdef int solve_factored(self, double* x) except -1 nogil:
        with gil:
            return copy_to(x, self.solved(array_of(x, (self.n_active, self.n))))

    cdef solved(self, vectors):
        if self.solve is not None:
            return self.solve(vectors)
        return solve_shifted(self.passes.hessian(), vectors, self.n_threads)


# What the method of multipliers remembers of an output.
cdef struct Centring:
    double promised  # the gain that the last step's model foresaw
    Py_ssize_t centred_at
    Py_ssize_t count


cdef struct Bracket:
    double low
    double high
    double flat
    double penalty_slope
    double penalty_curvature
    bint running


cdef double between(double low, double high) noexcept nogil:
    """With few free rows, the best step can be shorter than Newton's by many powers of ten."""
    if high == INFINITY:
        return 2 * low
    return sqrt(low * high) if low > 0 else high / 64


@cython.final
cdef class Newton:
    cdef object passes
    cdef double products_per_factor
    cdef bint in_row_space, factors_hessian, has_kink
    cdef Centring* centrings
    # For each active output.
    cdef double* downhill
    cdef double* slopes  # how fast the objective falls along the direction, at first
    cdef double* factors
    cdef double* trials  # the steps to measure, or -1 where the search has ended
    cdef Bracket* brackets

    def __init__(self, Iterates now, passes, double products_per_factor, bint in_row_space,
                 bint has_kink):
        cdef Py_ssize_t k
        self.passes = passes
        self.products_per_factor = products_per_factor
        self.factors_hessian = products_per_factor < 1
        self.in_row_space = in_row_space
        self.has_kink = has_kink
        self.centrings = <Centring*>allocate(now.memory, now.n_active * sizeof(Centring))
        self.downhill = doubles(now.memory, now.n_active * now.n)
        self.slopes = doubles(now.memory, now.n_active)
        self.factors = doubles(now.memory, now.n_active)
        self.trials = doubles(now.memory, now.n_active)
        self.brackets = <Bracket*>allocate(now.memory, now.n_active * sizeof(Bracket))
        for k in range(now.n_active):
            self.centrings[k].promised = INFINITY

    cdef int run(self, Iterates now) except -1 nogil:
        cdef Py_ssize_t place
        cdef double step
        now.start()
        while now.retire():
            if self.has_kink:
                self.recentre(now)
            self.find_direction(now)
            self.search_line(now)
            now.move()
            for place in range(now.n_active):
                step = now.steps[place]
                now.gains[place] = step * self.slopes[place]
                self.centrings[now.active[place]].promised = max(step, 1) * self.slopes[place] / 2
        return 0

    cdef int recentre(self, Iterates now) except -1 nogil:
        cdef Py_ssize_t place
        cdef bint is_due = False
        for place in range(now.n_active):
            self.factors[place] = self.sigma_factor(now, place)
            is_due |= self.factors[place] != 0
        if is_due:
            now.passes.recentre_by(self.factors)
            now.passes.read_sums(now.sums, now.dual_weights)
        return 0

    cdef double sigma_factor(self, Iterates now, Py_ssize_t place) noexcept nogil:
        """0 if the output is not to be recentred yet."""
        cdef Centring* centring = self.centrings + now.active[place]
        cdef Gap found = now.measured[place]
        cdef double row_gap = now.sums[place].row_gap
        cdef bint settled = min(centring.promised, found.gap - row_gap) < SETTLED * row_gap
        if not (settled and row_gap > now.tol / 2 * found.objective):
            return 0
        cdef bint quick = now.step - centring.centred_at <= QUICK_STEPS
        centring.centred_at = now.step
        centring.count += 1
        if centring.count <= MAX_IDLE_RECENTRINGS and row_gap > noise() * found.objective:
            now.last_progress[now.active[place]] = now.step
        return SIGMA_GROWTH if quick else SLOW_SIGMA_GROWTH

    cdef int find_direction(self, Iterates now) except -1 nogil:
        cdef Py_ssize_t place, i
        cdef Py_ssize_t n = now.n
        for place in range(now.n_active):
            now.hide_intercepts(now.point + place * n)
            for i in range(place * n, (place + 1) * n):
                self.downhill[i] = now.dual_weights[i] - now.point[i]
                now.direction[i] = self.downhill[i]
            now.restore_intercepts(now.point + place * n)
        if self.in_row_space and now.passes.solve_in_row_space(now.direction):
            return 0
        if self.factors_hessian:
            return now.passes.solve_factored(now.direction)
        with gil:
            return self.truncate(now)

    cdef int truncate(self, Iterates now) except -1:
        enough = np.zeros(now.n_active)
        # Else the intercept's residual adds to the gap, and not its square.
        if not (now.n_intercepts and self.has_kink):
            enough[:] = [now.tol * now.measured[k].objective for k in range(now.n_active)]
        downhill = array_of(self.downhill, (now.n_active, now.n))
        limit = self.products_per_factor
        direction, converged = truncated_direction(self.passes, downhill, enough, limit)
        self.factors_hessian = not converged and limit < INFINITY
        return copy_to(now.direction, direction)

    cdef int search_line(self, Iterates now) except -1 nogil:
        """Find the steps to about the lowest point of each line.

        This is Newton's method on the objective's slope, kept within a bracket.
        """
        cdef Py_ssize_t k, n_running, _
        cdef Py_ssize_t n = now.n
        cdef Bracket* bracket
        cdef double* line
        for k in range(now.n_active):
            line = now.direction + k * n
            self.slopes[k] = product(self.downhill + k * n, line, n, False)
            bracket = self.brackets + k
            bracket.low = 0
            bracket.high = INFINITY
            bracket.flat = FLAT * self.slopes[k]
            now.hide_intercepts(line)
            bracket.penalty_slope = product(now.point + k * n, line, n, False)
            bracket.penalty_curvature = product(line, line, n, False)
            now.restore_intercepts(line)
            bracket.running = self.slopes[k] > 0
            now.steps[k] = 1 if bracket.running else 0
        now.passes.aim_at(now.direction)
        for _ in range(MAX_TRIALS):
            for k in range(now.n_active):
                self.trials[k] = now.steps[k] if self.brackets[k].running else -1
            now.passes.measure_line(self.trials, now.losses)
            n_running = 0
            for k in range(now.n_active):
                now.steps[k] = next_trial(self.brackets + k, now.steps[k], now.losses + 3 * k)
                n_running += self.brackets[k].running
            if not n_running:
                return 0
        for k in range(now.n_active):
            if not self.brackets[k].running:
                continue
            now.steps[k] = self.brackets[k].low
            # Rounding can hide so small a gain. A whole step still lowers the gap, which it leaves
            # large only in the steepest directions.
            if now.steps[k] == 0 and self.slopes[k] < now.tol * now.measured[k].objective:
                now.steps[k] = 1
                self.slopes[k] = 0
        return 0


cdef double next_trial(Bracket* bracket, double step, const double* losses) noexcept nogil:
    cdef double slope = losses[1] + bracket.penalty_slope + step * bracket.penalty_curvature
    cdef double curvature = losses[2] + bracket.penalty_curvature
    if not (fabs(slope) > bracket.flat and curvature >= 0):
        bracket.running = False
    if not bracket.running:
        return step
    if slope < 0:
        bracket.low = step
    else:
        bracket.high = step
    cdef double trial = step - slope / curvature
    return trial if bracket.low < trial < bracket.high else between(bracket.low, bracket.high)


def newton(passes, w, stopping, context, *, products_per_factor=0, in_row_space=False, free=None,
           recentre=None, solve=None):
    """Improve w in place. Returns each output's relative gap and its number of steps.

    Steps are solved `in_row_space` while that is exact. Else conjugate gradients may spend
    `products_per_factor` in a step. From the first that needs more, the Hessian is factored. Passes
    that factor their own Hessian give `solve`, which multiplies by (I + Hessian)^-1. A loss with a
    kink needs `recentre`. That takes a factor for each active output's sigma, or 0 to leave it.
    """
    compiled = passes
    if not isinstance(passes, CompiledPasses):
        compiled = PythonPasses(passes, w.shape, recentre, solve, context.n_threads)
    cdef Iterates now = Iterates(compiled, w, stopping, free, False)
    cdef Newton method = Newton(
        now, passes, products_per_factor, in_row_space, recentre is not None)
    with nogil:
        method.run(now)
    return now.gaps, now.n_steps
