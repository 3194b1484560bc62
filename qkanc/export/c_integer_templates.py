"""The parts of the integer C that are the same for every model.

`@` stands for the model's name, and `<name>` for the table's next field, which has that name. The
order of those follows `qkanc.packing`. Lines from `?feature` to `?` are kept if the model has it.
"""

import re
from collections.abc import Collection

from qkanc.packing.table import Table

OPENING = """\
// A Kolmogorov-Arnold network in integers, written by qkanc. C99: it has no floating point and no
// division, needs no library, allocates nothing, keeps no state, and overflows for no input.
//
// To call it from another file, #define @_DECLARATIONS there and #include this one.
//
// `in` holds the inputs in the order below, with @_EMPTY for a missing value.
// A number is given times its scale, rounded. Values outside the domains are clamped, and an
// unknown category is taken as the average over the training rows. `out` must not overlap `in`.
//"""

READING = """\
// A field that never changes is not stored.
#define @_FIELD(at, width, least) ((width) ? @_take(at, width, least) : (least))

// Up to 16 bits of the table.
static int32_t @_peek(uint32_t at, int32_t width)
{
    const uint16_t *words = @_table + (at >> 4);
    const uint32_t pair = words[0] | (uint32_t)words[1] << 16;
    return (int32_t)(pair >> (at & 15) & (((uint32_t)1 << width) - 1));
}

static int32_t @_take(uint32_t *at, int32_t width, int32_t least)
{
    uint32_t value = (uint32_t)@_peek(*at, width > 16 ? 16 : width);
    if (width > 16)
        value |= (uint32_t)@_peek(*at + 16, width - 16) << 16;
    *at += (uint32_t)width;
    return (int32_t)(value + (uint32_t)least);
}

// A value times a fraction of 16 bits, rounded down, with no 64-bit step.
static int32_t @_times(int32_t value, int32_t fraction)
{
    const uint32_t low = (uint32_t)(value & 0xffff) * (uint32_t)fraction;
    return (value >> 16) * fraction + (int32_t)(low >> 16);
}

// The place along the line through two points, which are 65536 apart.
static int32_t @_along(int32_t point, int32_t rise, int32_t place)
{
    return point + rise * (place >> 16) + @_times(rise, place & 0xffff);
}

static int32_t @_clamp(int32_t value, int32_t low, int32_t high)
{
    return value < low ? low : value > high ? high : value;
}
?log2

// The logarithm to base 2 of a positive number, with 24 bits after the point.
static int32_t @_log2(int32_t value)
{
    int32_t octave = 30, sum;
    for (; value < 0x40000000; value *= 2)
        octave--;
    const int32_t fraction = value >> 14 & 0xffff;
LOGARITHM
    return octave * 0x1000000 + sum;
}
?
?exp2

// 2 to a power that has 16 bits after the point, or INT32_MAX if that is less.
static int32_t @_exp2(int32_t power)
{
    const int32_t octave = power >> 16, fraction = power & 0xffff;
    int32_t sum;
    if (octave < 0 || octave > 30)
        return octave < 0 ? 0 : INT32_MAX;
EXPONENTIAL
    return octave > 29 ? sum * 2 : sum >> (29 - octave);
}
?
"""

SOURCES = """\
?class
// The index of a class's cell, or `count` for one that takes the average.
static int32_t @_index(uint32_t *at, int32_t cell, int32_t count)
{
    const int32_t named = count - <has_empty>;
    int32_t index = cell == @_EMPTY ? named : count;
    if (<is_listed>) {
        for (int32_t k = 0; k < named; k++)
            if (<code> == cell)
                index = k;
    } else if (cell >= 0 && cell < named) {
        index = cell;
    }
    for (int32_t k = 0; k < count; k++)
        if (!<is_learnt> && k == index)
            index = count;
    (void)at;
    return index;
}

?
// An input's place t on its curves, with 26 bits after the point. For a class, it is the index.
static int32_t @_source(uint32_t *at, const int32_t *in, int32_t *categories)
{
    int32_t cell = in[<input>];
    const int32_t kind = <kind>;
    *categories = 0;
?class
    if (kind == CLASS) {
        *categories = <count>;
        return @_index(at, cell, *categories);
    }
?
?fence
    if (<has_fence>) {
        const int32_t first = <first>;
        const int32_t last = <last>;
        if (cell < first || cell > last)
            cell = @_EMPTY;
    }
?
?mark
    if (kind == MARK) // says only whether the cell is empty
        return cell == @_EMPTY ? 0x4000000 : 0;
?
?periodic
    if (kind == PERIODIC) { // turns, which wrap round at 32 bits
        const int32_t usual = <usual>;
        uint32_t turn = (uint32_t)<phase>;
        cell = cell == @_EMPTY ? usual : cell;
        turn += (uint32_t)<fine> * (uint32_t)(cell & 0xffff);
        turn += (uint32_t)<coarse> * (uint32_t)(cell >> 16);
        return (int32_t)(turn >> 6);
    }
?
?calendar
    if (kind == CALENDAR) { // the cell's place in its day, week or year
        const uint32_t period = (uint32_t)<period>;
        const uint32_t phase = (uint32_t)<phase>;
        const uint32_t year = (uint32_t)<year>;
        uint32_t rest = (uint32_t)cell ^ 0x80000000u;
        for (int k = 31; k >= 0; k--)
            if (rest >> k >= period)
                rest -= period << k;
        rest += rest + phase < period ? phase : phase - period;
        for (int k = 0; k < 3 && rest >= year; k++) // the fourth year has the leap day
            rest -= year;
        cell = cell == @_EMPTY ? cell : (int32_t)rest;
    }
?
    int32_t start = <start>;
    const int32_t fill = <fill>;
    int32_t t = <base>;
    if (cell == @_EMPTY)
        cell = start + fill;
    do {
        const int32_t run = <run>;
        int32_t past = @_clamp(cell, start, start + run) - start;
?log
        if (kind == LOG) {
            const int32_t lift = <lift>;
            const int32_t unit = <unit>;
            past = @_clamp(@_log2((past << lift) + unit) - @_log2(unit), 0, INT32_MAX);
        }
?
        past <<= <shift>;
        t += @_times(past, <slope>);
        start += run;
    } while (<more>);
    (void)kind;
    return t;
}
"""

NODES = """\
static int32_t @_dropped(int32_t value, int32_t bits)
{
    return bits < 0 ? value * ((int32_t)1 << -bits) : value >> bits;
}

// A spline at t by de Boor's steps, which leave it multiplied by the factorial of its degree.
static int32_t @_spline(uint32_t *at, int32_t t, int32_t down, int32_t bits, int32_t up)
{
    const int32_t degree = <degree>;
    const int32_t family = <family>;
    const int32_t intervals = <intervals>;
    const int32_t before = <before>;
    const int32_t count = before + intervals + <after>;
    const int32_t position = (t * intervals >> down) + before * 65536;
    const int32_t first = @_clamp(position >> 16, 0, count - 1), along = position - first * 65536;
    int32_t points[LONGEST];
    points[0] = @_peek(*at + (uint32_t)(first * bits), bits) << (up - bits);
    for (int32_t k = 1; k <= degree; k++)
        points[k] = @_peek(*at + (uint32_t)((first + k) * bits), bits) << (up - bits);
    *at += (uint32_t)((count + degree) * bits);
?bent
    // Outside its intervals, a curve follows its tangent unless it is a plain polynomial.
    const int32_t inside = family == POLYNOMIAL ? along : @_clamp(along, 0, 65536);
    for (int32_t left = degree; left > 1; left--)
        for (int32_t k = 0; k < left; k++) {
            const int32_t rise = points[k + 1] - points[k];
            if (family == SPLINE)
                points[k] = points[k] * left + rise * (left - 1 - k);
            points[k] = @_along(points[k], rise, inside);
        }
    return @_along(points[0], points[1] - points[0], inside + degree * (along - inside));
?
?straight
    (void)family;
    return @_along(points[0], points[1] - points[0], along);
?
}
?class

// A category's level. The average comes after them all, and has more bits.
static int32_t @_level(uint32_t *at, int32_t index, int32_t count, int32_t bits, int32_t up)
{
    const int32_t finer = @_clamp(bits + FINER, 0, 16), own = index < count ? bits : finer;
    const int32_t level = @_peek(*at + (uint32_t)(index * bits), own);
    *at += (uint32_t)(count * bits + finer);
    return level << (up - own);
}
?

// Reads the table from end to end: each layer's heights, and then its curves.
static void @_nodes(const int32_t *in, int32_t *out)
{
    uint32_t place = 0, *const at = &place;
?deep
    int32_t hidden[BUFFERS][WIDEST];
    const int32_t *from = in;
?
    for (int layer = 0; layer < DEPTH; layer++) {
?deep
        int32_t *const to = layer == DEPTH - 1 ? out : hidden[layer & (BUFFERS - 1)];
?
?shallow
        int32_t *const to = out;
?
        const int32_t nodes = <nodes>;
        const int32_t curves = <curves>;
        const int32_t drop = <drop>;
        const int32_t down = <down>;
        const int32_t up = <up>;
        int32_t t = 0, categories = 0;
        for (int32_t k = 0; k < nodes; k++)
            to[k] = <height>;
        for (int32_t k = 0; k < curves; k++) {
            if (<is_new>)
?deep
                t = layer ? from[<source>] : @_source(at, in, &categories);
?
?shallow
                t = @_source(at, in, &categories);
?
            const int32_t node = <node>;
            const int32_t gain = <gain>;
            const int32_t bits = <bits>;
?class
            if (categories)
                to[node] += @_times(@_level(at, t, categories, bits, up), gain);
            else
                to[node] += @_times(@_spline(at, @_dropped(t, drop), down, bits, up), gain);
?
?numbers
            to[node] += @_times(@_spline(at, @_dropped(t, drop), down, bits, up), gain);
?
        }
?deep
        from = to;
?
    }
}
"""

LABEL = """\
void @_predict(const int32_t *in, int32_t *out)
{
    int32_t y[WIDTH];
    @_nodes(in, y);
?two
    out[0] = y[0] > CUT;
?
?many
    out[0] = 0;
    for (int32_t k = 1; k < WIDTH; k++)
        if (y[k] > y[out[0]])
            out[0] = k;
?
}
"""

PROBABILITIES = """\
// The softmax, in logarithms to base 2, where a division is a subtraction.
void @_probabilities(const int32_t *in, int32_t *out)
{
    int32_t most, total = 0;
?two
    out[0] = 0;
?
    @_nodes(in, out + @_CLASSES - WIDTH);
    most = out[0];
    for (int k = 1; k < @_CLASSES; k++)
        most = out[k] > most ? out[k] : most;
    for (int k = 0; k < @_CLASSES; k++) {
        out[k] = @_dropped(out[k] - most, SPARE);
        total += @_exp2(out[k] + HEADROOM);
    }
    total = (@_log2(total) >> 8) - HEADROOM;
    for (int k = 0; k < @_CLASSES; k++)
        out[k] = @_clamp(@_exp2(out[k] - total + OFFSET), 0, CERTAIN);
}
"""


def integer(number: int) -> str:
    return "INT32_MIN" if number == -(2**31) else str(number)


def horner(coefficients: list[int]) -> str:
    first, *others = coefficients
    steps = (f"@_times(sum, fraction) {'-' if each < 0 else '+'} {abs(each)}" for each in others)
    return "\n".join(f"    sum = {each};" for each in (first, *steps))


def filled(template: str, features: Collection[str], table: Table, **words: object) -> str:
    """The template for a model with these features. `words` replaces those in capitals."""

    def field(match: re.Match[str]) -> str:
        return f"@_FIELD(at, {table.width(match[1])}, {integer(table.least(match[1]))})"

    text = re.sub(r"(?ms)^\?(\w+)\n(.*?)^\?\n", lambda m: m[2] * (m[1] in features), template)
    text = re.sub(r"\b[A-Z]+\b", lambda m: str(words.get(m[0], m[0])), text)
    return re.sub(r"<(\w+)>", field, text)
