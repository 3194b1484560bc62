"""The parts of the C file that are the same for every model.

`@` stands for the model's name and `$` for its type of number. Users' text may hold either
character, so it is inserted only after those have been replaced.
"""

OPENING = """\
// A Kolmogorov-Arnold network, written by qkanc. C99: it needs only libm, allocates nothing and
// keeps no state. Compile it without -ffast-math, which loses NaN.
//
// To call it from another file, #define @_DECLARATIONS there and #include this one.
//
// `in` holds the raw inputs in the order below, with NAN for a missing value. A class of numbers
// is given as the number itself, and a class of text as its category's enum. Values outside the
// domains are clamped; an unknown category is taken as the average over the training rows. An
// infinite input, or one beyond 1e150, is refused: all of `out` is then NAN.

#ifndef @_INCLUDED
#define @_INCLUDED
"""

BEFORE_PROTOTYPES = '#ifdef __cplusplus\nextern "C" {\n#endif'
AFTER_PROTOTYPES = "#ifdef __cplusplus\n}\n#endif\n\n#ifndef @_DECLARATIONS"

CURVES = """\
// Control point k of a curve is low + step * @_levels[first + k].
struct @_curve {{
    $ low, step;
    {first} first;
    {node} source, node;
    {kind} kind;
}};

// Adds each curve, at its source's value, to its node.
static void @_layer(const struct @_curve *curves, long count, const $ *from, $ *to)
{{
    $ weights[{longest}] = {{0}};
    int start = 0, length = 0;
    for (long i = 0; i < count; i++) {{
        const struct @_curve *curve = curves + i;
        $ sum = 0;
        if (i == 0 || curve->source != curve[-1].source || curve->kind != curve[-1].kind) {{
            const $ t = from[curve->source];
            switch (curve->kind) {{
{cases}
            }}
        }}
        const {level} *levels = @_levels + curve->first + start;
        for (int k = 0; k < length; k++)
            sum += weights[k] * (curve->low + curve->step * ($)levels[k]);
        to[curve->node] += sum;
    }}
}}
"""

BOUNDS = """\
// A NaN gives the second operand, so that a clamped value is always safe as an index.
static inline $ @_max($ a, $ b) { return a > b ? a : b; }
static inline $ @_min($ a, $ b) { return a < b ? a : b; }
"""

REFUSAL = """\
// Fills `out` with NAN if an input is beyond all bounds.
static int @_refuses(const $ *in, $ *out, int count)
{{
    for (int k = 0; k < @_INPUTS; k++)
        if (in[k] > {largest} || in[k] < -{largest}) {{
            while (count--)
                out[count] = NAN;
            return 1;
        }}
    return 0;
}}
"""

INDEX = """\
// The index of a code among a class's, NAN if it is missing, or count + 1 if it is unknown.
static $ @_index($ code, const $ *codes, int count)
{{
    for (int k = 0; k < count; k++)
        if (codes[k] == code)
            return ($)k;
    for (int k = 0; k < count; k++) // a fraction may have passed through a float
        if (code != floor{f}(code) && fabs{f}(codes[k] - code) <= 1e-7{f} * fabs{f}(code))
            return ($)k;
    return isnan(code) ? NAN : ($)(count + 1);
}}
"""

TEXTS = """\
const char *@_text($ code)
{{
    for (long k = 0; k < {count}; k++)
        if (@_texts[k].code == code)
            return @_texts[k].text;
    return 0;
}}
"""
