"""The look-up from text to a category's enum, in C. It follows `qkanc.data.categories`.

C99 has no Unicode tables, so the file holds the few entries that bear on the model's categories.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from unicodedata import normalize

from qkanc.data.categories import category_indices, folded, plain_form
from qkanc.data.numerals import EMPTY
from qkanc.export.c_names import string
from qkanc.export.source_text import listed

# No character from here on has a case or a decomposition.
_LAST_FOLDED = 0x2FB00
# Room for the extra zeros and full stops that a cell may have, beyond its category's text.
_SPARE_BYTES = 64

_LOOK_UP = """\
// Whether `text` begins with `start`: if so, how long that is, and if not, 0.
static long @_begins(const char *text, const char *start)
{
    long k = 0;
    while (start[k] && start[k] == text[k])
        k++;
    return start[k] ? 0 : k;
}

// Drops a final full stop and a numeral's idle zeros, and turns truths into 0 and 1.
static const char *@_plain(char *form, long length)
{
    long end = length, whole, point;
    while (end && form[end - 1] == '.')
        end--;
    form[end = end ? end : length] = 0;
    if (end && (@_begins(form, "false") == end || @_begins(form, "true") == end))
        return *form == 't' ? "1" : "0";
    whole = point = *form == '-';
    while (form[point] >= '0' && form[point] <= '9')
        point++;
    if (point == whole || (point < end && form[point] != '.'))
        return form;
    for (long k = point + 1; k < end; k++)
        if (form[k] < '0' || form[k] > '9')
            return form;
    while (end > point && (form[end - 1] == '0' || form[end - 1] == '.'))
        form[--end] = 0;
    while (whole + 1 < point && form[whole] == '0')
        whole++;
    if (*form != '-')
        return form + whole;
    form[whole - 1] = '-';
    return form + whole - 1;
}

$ @_code(int input, const char *text)
{
    char form[@_LONGEST + 1];
    long length = 0, gap = 0;
    const char *first = 0, *end = 0;
    const $ unknown = UNKNOWN;
    while (text && *text) {
        char own[2] = {*text >= 'A' && *text <= 'Z' ? (char)(*text + 32) : *text, 0};
        const char *folded = (*text >= 9 && *text <= 13) || (*text >= 28 && *text < 32) ? " " : own;
        long size = 0;
        for (long k = 0; (unsigned char)*text > 127 && !size && @_folds[k].from; k++)
            if ((size = @_begins(text, @_folds[k].from)))
                folded = @_folds[k].to;
        if (*folded == ' ') {
            gap = length > 0;
        } else {
            first = first ? first : text;
            end = text + (size ? size : 1);
            for (; *folded; gap = 0) {
                if (length == @_LONGEST)
                    return unknown;
                form[length++] = gap ? ' ' : *folded++;
            }
        }
        text += size ? size : 1;
    }
    if (!length)
        return NAN;
    const char *plain = @_plain(form, length);
    for (const struct @_spelling *each = @_spellings; each->text; each++) {
        if (each->input != input)
            continue;
        const long size = @_begins(each->is_plain ? plain : first, each->text);
        if (size && (each->is_plain ? !plain[size] : first + size == end))
            return each->code > 0 ? ($)each->code : each->code == -1 ? NAN : unknown;
    }
    return unknown;
}
"""


def look_up_source(
    categories: Mapping[int, Sequence[str]],
    apart: Sequence[int],
    codes: Mapping[str, int],
    fill: Callable[[str], str],
) -> Iterator[str]:
    """The blocks of C that define `NAME_code`. `categories` is keyed by input index.

    The inputs in `apart` need an unknown category to be told from an empty cell.
    """
    forms = [folded(category) for own in categories.values() for category in own]
    longest = max(len(each.encode(errors="replace")) for each in forms) + _SPARE_BYTES
    yield fill(f"enum {{ @_LONGEST = {longest} }};")
    folds = (f"{{{string(old)}, {string(new)}}}" for old, new in _folds("".join(forms)))
    opening = "static const struct { const char *from, *to; } @_folds[] = {"
    yield listed(fill(opening), [*folds, "{0, 0}"], "};")
    rows = [
        f"{{{place}, {is_plain:d}, {codes[own[index]] if index >= 0 else index}, {string(text)}}}"
        for place, own in categories.items()
        for is_plain, text, index in _spellings(list(own), place in apart)
    ]
    opening = "struct @_spelling { int input, is_plain; long code; const char *text; };\n"
    opening += "static const struct @_spelling @_spellings[] = {"
    yield listed(fill(opening), [*rows, "{0, 0, 0, 0}"], "};")
    tests = " || ".join(f"input == {place}" for place in apart)
    yield fill(_LOOK_UP.replace("UNKNOWN", f"{tests} ? 0 : NAN" if apart else "NAN"))


def _folds(letters: str) -> Iterator[tuple[str, str]]:
    """Each non-ASCII character that folds to a space or to some of `letters`, with its fold."""
    known = {*letters, *"falsetrue01."}
    for character in map(chr, range(0x80, _LAST_FOLDED)):
        if character.isspace():
            yield character, " "
        elif normalize("NFKD", character).casefold() == character:
            continue  # the quick test, which nearly all pass
        elif (form := folded(character)) != character and known.issuperset(form):
            yield character, form


def _spellings(categories: list[str], all_empty: bool) -> Iterator[tuple[bool, str, int]]:
    """The look-up's entries, as (is a plain form, text, category index). The first match wins."""
    forms = list(map(plain_form, categories))
    first = dict(zip(reversed(forms), reversed(range(len(forms))), strict=True))
    shared = {form for index, form in enumerate(forms) if first[form] != index}
    # A text is listed only where its plain form would give another answer.
    texts = list(dict.fromkeys([*categories, *(normalize("NFD", each) for each in categories)]))
    texts = [each for each in texts if plain_form(each) in shared]
    words = sorted(EMPTY.difference(categories))
    texts += [each for each in words if all_empty or plain_form(each) in first]
    for text, index in zip(texts, category_indices(texts, categories), strict=True):
        yield False, text, index
    yield from ((True, form, first[form]) for form in forms if form not in shared)
