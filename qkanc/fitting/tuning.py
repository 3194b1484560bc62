"""Every tuned constant of the fit, with its reason. Judge a change by `benchmarks.tables`."""

from typing import NamedTuple

# ---- Minibatches ----


class Habit(NamedTuple):
    """How Adam treats a kind of pattern: its relative rate, decay, lasso, and random start.

    In an update all three are multiplied by `later_pace`, and the last two by `later_shrinking`.
    """

    rate: float
    decay: float = 0.0
    lasso: float = 0.0
    spread: float = 0.0
    later_pace: float = 1.0
    later_shrinking: float = 1.0

    def scaled(self, pace: float, start: float) -> "Habit":
        return self._replace(rate=self.rate * pace, spread=self.spread * start)


class Style(NamedTuple):
    """How a member is trained: the shrinking, the coarse curve's intervals, and so on.

    `detail`, `categories` and `bends` are the rates of a fine curve, a class and a hidden curve.
    """

    lasso: float
    decay: float
    intervals: int
    detail: float
    categories: float
    bends: float
    epochs: int


# The styles that a trial compares, from few sharp rules through many small effects to a nearly
# plain sum and fine detail. They and the habits were searched together: see docs/benchmarks.md.
STYLES = (
    Style(lasso=0.043, decay=0.03, intervals=2, detail=0.29, categories=0.27, bends=2.4, epochs=22),
    Style(lasso=0.04, decay=0.05, intervals=4, detail=0.44, categories=0.95, bends=2.3, epochs=28),
    Style(lasso=0.031, decay=0.9, intervals=4, detail=0.33, categories=1.1, bends=0.16, epochs=11),
    Style(lasso=0.036, decay=0.1, intervals=16, detail=0.67, categories=1.1, bends=0.37, epochs=18),
)
ONE_LAYER_STYLES = (
    Style(lasso=0.02, decay=0.1, intervals=4, detail=0.5, categories=1.0, bends=0, epochs=12),
    Style(lasso=0.06, decay=0.5, intervals=4, detail=0.3, categories=1.0, bends=0, epochs=8),
)
LIKELIHOOD_SHRINKING = 2.3
# A style is also tried for longer: by this over the share of the variance that it leaves, up to so
# many visits to rows, and with this share of its shrinking.
LONG_NOISE, MOST_LONG_VISITS, LONG_SHRINKING = 0.15, 400_000, 0.4
# The member that starts a narrow network, and the share of its shrinking that the `auto` weights
# start from, since Gauss-Newton goes on to a closer fit.
START_WEIGHTS = 0.25
# With no rows held out, it would chase the far targets of a tail that is heavier than this.
MOST_KURTOSIS = 12
START_STYLE = STYLES[1]._replace(lasso=0.02, bends=1.0)
# Sweeps then come this many at a time, until they gain less than this share of the error. Once the
# error is below the last share of the variance there is no noise to stop it, and it takes them all.
BRIEF_SWEEPS, BRIEF_GAIN, NOISE_FREE = 2, 0.2, 1e-4
# A member's nodes fill two vectors of 512 bits. Wider layers than the second figure are not taken.
MEMBER_NODES, MOST_LANES = 32, 256
# A trial holds out one of these folds of a sample, and one more for each bound that it is within.
TRIAL_SAMPLE_ROWS, FOLDS, MOST_ROWS_FOR_ANOTHER_FOLD = 32_768, 5, (4000, 1500, 600, 400)
# Errors fall about as the fourth root of the rows, so the fit has this share of a fold's excess.
TRIAL_EXCESS = (1 - 1 / FOLDS) ** 0.25
# The rows on which a fit by members is rounded.
ROUNDING_ROWS = 16_384
# Beyond these, Gauss-Newton is too slow: each output adds a pass over the rows to every Hessian.
MOST_POINTS_TIMES_OUTPUTS, MOST_POINTS_IN_BLOCKS = 20_000, 5000

# The patterns of an input's curves. The finer ones are shrunk harder.
LINE, COARSE_CURVE = Habit(0.5, 0.14, 1.0, 0.22, 0.55), Habit(1.9, 0.7, 0.8, 0.44, 0.7)
FINE_CURVE, CATEGORY = Habit(1.0, 2.0, 1.6, 0, 0.9, 0.5), Habit(1.0, 0.54, 1.0, 0.25, 1.5)
# Those of a hidden node's curves, and the heights. Hidden nodes start at different heights, so
# that they bend at different places.
VALLEY, BENDS = Habit(1.4, 0.2, 0.1, 0.12, 2.0, 0.4), Habit(1.0, 0.9, 0, 0, 2.0, 0.4)
# Where an input goes on beyond its domain, its line and the hidden curves' slopes carry the trend.
EXTENDED_LINE, SLOPE, SLOPE_SIZE = Habit(0.5, 0.0, 0.0, 0.0, 0.55), Habit(0.1), 2.0
HEIGHT, HIDDEN_HEIGHT = Habit(1.0, later_pace=2.0), Habit(1.0, spread=1.0)
# In the amplitudes' units: half of a hidden curve's domain, and the size of all the hidden curves.
HIDDEN_REACH_IN_UNITS, HIDDEN_CURVE_SIZE = 3.0, 1.4
# A straight line is scaled to its input's spread, but one that is rarely off 0 would get too steep.
LEAST_DEVIATION = 0.15
# The rate rises over the first share of the steps, and then falls to 0. The lasso comes in slowly,
# since an input that only matters together with another needs time to show it.
RATE, WARM_UP, LASSO_DELAY = 0.05, 0.05, 0.6
# A curve's size for the lasso is its sum of squares, over its count of patterns to this power.
GROUP_POWER = 0.8
# The table for which rates and shrinking are given.
USUAL_ROWS, USUAL_INPUTS = 4000, 16
# Shrinking falls with these powers of the rows, and an input's rate with this one of the inputs.
DECAY_FADING, LASSO_FADING, PACE_FADING = 0.7, 0.5, 0.25
# Class targets are drawn towards their mean, as by this many rows, and by at most this share.
DOUBT_ROWS, MOST_DOUBT = 15, 0.005
BATCH_ROWS, ROWS_FOR_LARGE_BATCHES = 128, 100_000
# A short table needs as many steps as one of the first length. Beyond the second, epochs get fewer.
FEWEST_EPOCH_ROWS, MOST_EPOCH_ROWS, EPOCHS_FADING = 1280, 10_000, 0.45

# ---- One layer on many inputs ----

# Empirical Bayes keeps each direction's value in each row, which limits rows times points.
# It steps the outputs in turn, and each step looks at them all.
MOST_RELEVANCE_CELLS, MOST_RELEVANCE_OUTPUTS = 1 << 26, 20
# The mixture: the variance of a curve's smoothest direction, over that which the rows would leave
# it, and the cost of its first bend.
PRIOR_SIZES = tuple(10 ** (power / 2) for power in range(-7, 21))
SMOOTHNESSES = (0.1, 3.0, 100.0, 1e5)
# Each round learns the mixture's shares in so many steps, and moves the priors this far to them.
RELEVANCE_ROUNDS, MIXTURE_STEPS, RELEVANCE_PACE = 12, 50, 0.6
# A direction with less room than this stays 0, unless that would leave fewer than so many.
LEAST_ROOM, FEWEST_DIRECTIONS = 0.03, 256

# ---- Thinning for a large budget ----

# Each round keeps this share of the bits, and then takes so many steps, from this rate down to 0.
# The round that settles the descent takes more. Those that only trim the result go more slowly.
THINNING_SHARE, THINNING_STEPS, THINNING_RATE = 0.9, 1000, 0.03
SETTLING_STEPS, TRIMMING_RATE = 5000, 0.015
# With fewer rows than the second of these, down to the first, there are fewer steps in proportion.
THINNING_ROWS = 600, 3000
# An output moves at this share of the rate. A step also shrinks a curve's spread and its bends,
# without which fine curves learn the noise.
SKETCH_OUTPUT_RATE, SKETCH_DECAY, SKETCH_SMOOTHING = 0.5, 0.02, 0.1

# ---- Approximate updates ----


class Resuming(NamedTuple):
    """How members go on from a fit, as multiples of what they did at first.

    The `rate` falls with the new rows' share to the power `caution`, and the `epochs` to the power
    `brevity`. `relevance` is how much a curve's size so far spares its change from the lasso.
    Made-up rows get `trust` times their weight, since they also pin the curves where no row did.
    """

    rate: float = 0.65
    caution: float = 0.65
    epochs: float = 0.7
    brevity: float = 0.5
    fewest_visits: int = 4096
    decay: float = 2.0
    lasso: float = 4.0
    relevance: float = 6.0
    trust: float = 0.7


# Searched on streams that were cut from the training rows of `benchmarks.suite`, and on two more.
RESUMING = Resuming()
# Members get this many made-up rows for each old one, within these limits. New rows with less than
# the ample share of the weight move the curves less, and need fewer in proportion.
REHEARSED_SHARE, REHEARSED_ROWS, AMPLE_NEWS, FEWEST_REHEARSED = 4, (2048, 10_000), 0.12, 1024
# In a merge they are all that a model is known by.
MERGED_ROWS = 16_384
# Gauss-Newton goes all the way, so it needs enough of them for every point, or for every row.
REHEARSED_ROWS_A_POINT, FEWEST_FOR_GAUSS_NEWTON, MOST_REHEARSED_CELLS = 6, 4096, 1 << 22
# The sweeps between two updates of the `auto` weights, and the most such updates.
RESUMED_LINEAR, RESUMED_DEEP = (3, 6), (1, 1)

# ---- Starting points ----

# Random slopes, in proportion to 1/√(curves that meet), that spread a hidden node over its curves'
# domain and leave the output near the mean.
HIDDEN_SLOPE, OUTPUT_SLOPE = 0.5, 0.2
# For ranges chosen without a fit: how far a control point may go from the flat curve that centres
# its node, in the same proportion.
HIDDEN_REACH, OUTPUT_REACH = 1.5, 5.0
# Declared ranges, or few nodes, can trap a fit. So a network of up to this many points first makes
# some short fits from different starts, on a subsample of the rows.
MOST_POINTS_TRIED, TRIAL_STARTS, TRIAL_SWEEPS, TRIAL_ROWS = 200, 4, 6, 2000
# A saved model with this many times the error of predicting the mean is no place to start from.
HOPELESS = 4.0
# With no more bits than this, and nothing left to choose, annealing needs no fit to start from.
MOST_BITS_UNFITTED = 100
# Curves with more points than this can fold a hidden node, so they are fitted from coarse to fine:
# under these weights of `roughness`, with this many sweeps for each.
FINE_POINTS, COARSE_WEIGHTS, COARSE_SWEEPS = 16, (1e-5, 1e-7, 1e-9, 1e-11), 8
# Once a stage gains less than this share, what is left is noise, and later ones would waste time.
COARSE_GAIN = 0.5

# ---- Steps ----

# A fit ends once its sweeps gain less than this share of the objective.
TOLERANCE = 1e-4
# The first damping. One layer is linear in its points, and needs next to none. L-BFGS carries a
# step further than its quadratic model holds, so that step starts out shorter.
LINEAR_DAMPING, GAUSS_NEWTON_DAMPING, LBFGS_DAMPING = 1e-11, 1e-3, 3e-2
# Below the first, damping is lost in rounding. Above the second, a step goes nowhere.
LEAST_DAMPING, MOST_DAMPING = 1e-13, 1e6
# Sweeps of plain Gauss-Newton on the first subsample, on each larger one, and at the end with the
# `auto` weights held still.
GAUSS_NEWTON_SWEEPS, GAUSS_NEWTON_FINISHING, GAUSS_NEWTON_SETTLING = 48, 9, 3
# A sweep with L-BFGS goes further, so fewer are needed.
LBFGS_FINISHING, LBFGS_SETTLING, BLOCK_LBFGS_SWEEPS = 2, 1, 7
# A sweep of one block costs the cube of its points, so the count is this over the points, clamped.
LBFGS_SWEEP_POINTS, FEWEST_LBFGS_SWEEPS, MOST_LBFGS_SWEEPS = 12_000, 14, 30
# L-BFGS iterations after a Gauss-Newton step. The first few only correct that step, so the damping
# is judged by them.
LBFGS_CORRECTIONS, LBFGS_ITERATIONS = 2, 14
# With several blocks, L-BFGS must also reconcile them. No single step can be judged then, so the
# damping falls by a fixed factor, down to a floor.
BLOCK_LBFGS_ITERATIONS, BLOCK_LBFGS_EASING, LEAST_BLOCK_DAMPING = 25, 0.4, 1e-5
# An iteration that changes the objective by less than this share was not worth its pass.
LBFGS_STALLED = 3e-5

# One layer is damped too little to hold back a step that overshoots, as Newton's can. So the step
# is cut to this share, up to so many times.
SHORTENING, MOST_SHORTENINGS = 0.3, 10
# With one layer and no regulariser the one optimum is what was asked for, as of a GLM. The fit and
# its rounding then come within this share of it.
PLAIN_SHARE = 1e-5

# ---- Robust losses ----

# Widths are measured up to so many times, until they change by less than this logarithm.
WIDTH_ROUNDS, SETTLED_WIDTHS = 5, 0.2
# In deviations of the target. Where most errors are 0, a width would fall without end.
LEAST_WIDTH = 0.005
# A quantile's kink is first a bend of this share of the errors' spread. That narrows by a factor,
# up to so many times, until a narrowing gains less than the last share.
FIRST_BEND, SHARPENING, SHARPENINGS, SHARPENING_GAIN = 0.3, 4, 9, 2e-3

# ---- Long tables ----

# The first subsample has this many rows for each control point, and at least so many in all.
ROUGH_ROWS_A_POINT, FEWEST_ROUGH_ROWS = 12, 8192
# Each later subsample is this much larger, so that it starts near its optimum and needs few passes.
ROWS_GROWTH = 6

# ---- `auto` weights ----

# With fewer rows than this for each input, a low first weight would let the fit pass through all.
FEWEST_ROWS_AN_INPUT = 4
# Weights have settled once they change by less than this logarithm.
SETTLED_WEIGHTS = 0.2
# On a curve of few levels, a weight may always make rounding errors cost this many times their
# square. A likelihood has less curvature to set against that.
BEARABLE, BEARABLE_LIKELIHOOD = 1.0, 0.01
# Below this range a weight has no effect, and above it the curves are flat.
WEIGHT_RANGE = 1e-13, 1e3
# The factor by which a weight may change at once. A deep fit has not converged when its weights
# are updated, so they change slowly.
MOST_CHANGE, MOST_CHANGE_IF_LINEAR = 4.0, 100.0
# An input's weight shrinks to its layer's, as if by this many well-determined points an edge.
# Among more than a few inputs most are likely to be useless, so the pooling fades.
POOLING, FEW_INPUTS = 3.0, 8
# A later layer's regulariser is kept to this share of the first layer's, or its nodes would shrink.
LATER_SHARE = 0.4
# The evidence rule assumes a linear model. A deep one overfits more, so its noise is scaled up.
DEEP_NOISE_EXTRA = 1.6

# ---- Shapes and pruning ----

# Hidden nodes are held this far inside [0, 1], which leaves room for rounding.
SHAPE_MARGIN = 0.03
# A stiff penalty for leaving that range would stall the fit, so it is weak until the end.
FIRST_STIFFNESS = 0.03
# Each round removes up to half of the curves, so this only ends a pruning that creeps.
MOST_PRUNING_ROUNDS = 40

# ---- Rounding ----

# Up to this many coordinates are searched together, which usually proves the answer best.
JOINTLY_UP_TO = 32
# Nodes that the closest-vector search may visit: for all those coordinates, or for one curve.
VISITS_JOINTLY, VISITS_A_CURVE = 30_000, 300
# A deep network's layer is rounded in this many parts, with some sweeps of refitting after each.
ROUNDS_A_LAYER, GAUSS_NEWTON_REFITS, LBFGS_REFITS = 3, 2, 1
# With this many levels, the quadratic model foresees the errors of a whole layer at once.
FINE_LEVELS = 127
# Ridge rounding is tried if plain rounding raises the objective by more than this factor, and
# some curve's points vary `SWOLLEN` times as much as the target does.
TOLERATED_SHALLOW, TOLERATED_DEEP, SWOLLEN = 1.01, 1.5, 4.0
# Its ridges, as multiples of the one that would equal the rounding errors if none were made up for.
RIDGE_SHARES = (1e2, 1.0, 1e-2, 1e-4)

# Bits that the model file leaves out grow until rounding adds under this share to the objective.
ROUNDING_SHARE = 0.01
# Or under this share of the target's variance, which is about all that statistics can resolve.
LEAST_ROUNDING = 1e-13
# The most that `binary` takes.
MOST_BITS = 32

# ---- Learnt ranges ----

# Two bits a point.
FEW_LEVELS = 4
# Curves into one node share its height, so their lows need this much damping to be told apart.
RANGE_DAMPING = 1e-10
# The dampings that a refit of the ranges tries in turn. A deep network skips the first.
RANGE_DAMPINGS = (1e-12, 1e-6, 1e-4, 1e-2, 1.0)
# The rounds of levels and ranges: where one quadratic model is exact, and elsewhere.
# A network of over so many points gets fewer.
EXACT_ROUNDS, ROUNDS, ROUNDS_POINTS, ALTERNATION_DAMPING = 8, 16, 500, 3e-3
# An anneal's heats and sweeps: for those two, and for one curve as it is rounded. A deep network's
# must stay cool, or its points would wander off to where the quadratic model fails.
EXACT_SCHEDULE, ROUND_SCHEDULE = ((1.0, 0.5, 0.25), 400), ((0.2,), 600)
CURVE_SCHEDULE, COLD_SHARE, SCHEDULE_POINTS = ((1.0, 0.3), 40), 0.01, 128
# Rounding holds back the points that make up for an error, by this share of the usual: a learnt
# range follows them.
LEARNT_SLACK = 0.01
# A sampler's restart stretches this share of the ranges, by a log-normal factor of this deviation.
STRETCHED_SHARE, STRETCH = 0.5, 0.4

# ---- Annealing ----

# A move on the exact objective costs in proportion to its terms. Past this many, the quadratic
# model is annealed instead.
MOST_MONOMIALS = 400
# With no more points than this, and no more levels for each, a deep network's lattice is coarse.
COARSE = 16
# Up to this many models times monomials, trying every model is quicker than annealing.
MOST_CELLS_LISTED = 300_000
# Runs on a coarse lattice, where one run often misses the optimum, and the moves of each.
ANNEALS, MOVES_A_POINT = 24, 100
# The one run on a quadratic model starts from a good rounding, and needs fewer moves.
QUADRATIC_MOVES_A_POINT = 60
