"""Constants that change only the time of a fit. Those that make its answer right are in `stopping`.

Costs are in gradient passes over the rows, unless they say otherwise.
"""

from fastlogit.design.cost import Shape

PASS_OVERHEAD = 100_000  # cycles of Python in a pass

# Routes: a held Hessian, or conjugate gradients.
ALWAYS_DIRECT = 200  # coefficients
DEAREST_HESSIAN = 30  # about what conjugate gradients take for a whole fit
DEAREST_WITH_SHARED_STRUCTURE = (
    12  # they take fewer for many scores, unless one Hessian serves a path of fits
)
PRODUCTS_BY_HESSIAN_COST = 4  # after so many Hessians' worth of products, they hand over
VECTORS_HELD = 20  # by conjugate gradients, each with a number for every coefficient

# Working sets.
LEAST_WORKING_SET, LEAST_SPARSE_WORKING_SET = 32, 2000  # columns added in a round
SPARSE_GROWTH = 4  # or so many for each that is in use
NEARLY_STEEP = 0.9  # of its L1 penalty: a sparse column with such a slope is added too
ROUGH_ROUND = 2  # its tolerance over the way left. Coordinate descent's distances overstate that 100 times
MOST_COPIED_BYTES = 50e6
MOST_CACHED_ROWS, MOST_SHARE_IF_TALL = 60_000, 0.5  # with more rows, of the entries
SLOW_SWEEP = 0.5  # a sweep's gain over the last one's

# Two classes on sparse rows.
LEAST_SHARED_ENTRIES = 600_000  # for a pass to be cut into blocks
MIXED_FITS, MIXING_STEPS = 3, 2  # earlier fits of a path, from whose best mix the next starts
LEAST_ENTRIES_TO_MIX = 10  # in a row

# Samples, whose rows must show the shape of the whole.
LEAST_SAMPLE_ROWS = 12_000
SAMPLE_ROWS_BY_COEFFICIENT = 40
RARE_ROWS_BY_COLUMN, LEAST_COUNTED_COLUMNS = 12, 20  # of the rarest class

# Starts.
ONE_CALL_COST = 600_000  # cycles in a pass, up to which Python between the passes would cost the most
LEAST_STRIDE, LEAST_STRIDE_IN_PARTS = 3, 50  # a pass over a sample of files still visits every part
LEAST_FINE_STRIDE, COARSE_BY_FINE = 5, 4
MOST_SAMPLE_STEPS = 12
MOST_SAMPLE_RETREATS = 4  # trials that the line search may turn down, before the sample is given up
MOST_START_STEPS, START_PRODUCTS_BY_HESSIAN_COST = 25, 6  # by conjugate gradients
SETTLING_CHANGE = 0.5  # log-odds: such a start is kept if its last step moved no row further
SAMPLE_MAX_CHANGE = 2  # log-odds: a sample's fit goes on while its steps move a row further
FAR_WRONG = 50  # log-odds: where a sample that missed an outlier can leave that row
FAR_WRONG_SHARE = 0.1  # of the loss, below which such a row does not spoil the start

# Far from the optimum.
MOST_STRETCH = 2  # of the first step
LEAST_LATER_STRETCH, MOST_LATER_STRETCH = 1.25, 1.8
FAR_DISTANCE, FAR_CHANGE = 1e-2, 1  # nearer, or after a shorter step, no step is stretched
WILD_CHANGE = 16  # log-odds: steps that throw outlying rows so far are often turned down
DEAR_TO_RISK = 3  # a Hessian that costs more is then not added to a trial's pass

# Taking a new Hessian.
DEAR_ENOUGH_TO_REUSE = 1  # one that costs more is not renewed in each of the last passes
MOST_STEPS_ON_SAMPLES = 12  # after so many, the samples are missing rows that matter
CHEAP_HESSIAN = 2.5  # one that costs no more is simply added to the gradient's pass
CHEAP_WHOLE_HESSIAN = 8  # likewise where a sample would not do
CHEAP_NEAR_THE_END = 4  # likewise after a start from samples
SAMPLED_HESSIAN_COST = 0.6  # what one may take, if that leaves it enough rows
SAMPLE_GROWTH = 16  # when a sample proves too small
SLOW_RATE, STUCK_RATE = 0.2, 0.5  # a step's length over the last one's
LARGE_DRIFT, HOPELESS_DRIFT = 2.5, 3  # log-odds, since the Hessian was taken
STEPS_AFTER_RENEWAL, STEPS_BY_AGE = 2, 3  # guesses at the steps still to come, with a new Hessian and without
NEAR_SHARE_OF_LOSS, NEAR_DECREMENT = 1e-2, 1e-7  # so near the end, the last Hessian will do
LEAST_SECANT_CHANGE = 1e-5  # log-odds: a shorter step shows more rounding than curvature

# The inner solves. The outer loop goes on from whatever they reach.
MOST_PRODUCTS = 1000
FORCING_MOST, FORCING_LEAST, FORCING_SLOPE = (
    0.05,
    1e-4,
    0.3,
)  # of the residual's square (Eisenstat and Walker)
MOST_DAMPING = 0.1  # of the diagonal
FURTHER_FACES = 5  # solves in one step, each without the entries that cut the last one short
ACTIVE_SET_ROUNDS, SWEEPS_BY_ROUND, ACTIVE_SET_LEFT = 10, 3, 1e-6

# Preconditioners.
DEAREST_CORRELATIONS = 10
LEAST_EIGENVALUE = 0.002  # each class weighs the rows differently, so its flat directions are only near these
PROBES, WIDEST_PROBED, ROWS_BY_PROBE = 17, 30_000, 150  # past these, the probes would take too much memory
ALIKE_VARIANCES = 10  # the ratio up to which two columns' variances count as equal

STALE_DIAGONAL = 1  # log-odds, since it was taken
STALE_CURVATURE = 4  # the ratio by which it may change before the ridge is weighed against it anew

# Many classes by conjugate gradients.
KEPT_BYTES, KEPT_BYTES_BY_ENTRY = 40e6, 0.3  # for the rows' probabilities, or two classes' scores
MOST_FLOAT32_PRODUCTS = 150  # in one solve
MOST_FLOAT32_DIGITS = 12  # of a column's sum of squares, before or after the point
LEAST_FLOAT32_VARIANCE = 1e-3  # of a column, as a share of its mean square
ROUGH_SHARE_OF_LOSS = 1e-6  # a step that gains more can rest on a gradient in float32
ROUGH_MARGIN = 3  # by which the next step must be expected to

# Looking for separation.
STEPS_BETWEEN_LOOKS = 4
MOST_COLUMNS_TO_REFIT = 256


def panel_row_cost(shape: Shape, pitch: int) -> float:
    """The cycles that a row takes in a product with the classes in the vector lanes."""
    return shape.numeric * (0.5 + pitch / 7) + shape.scattered * (4 + pitch / 4) + pitch + 30
