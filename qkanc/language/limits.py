"""How large a model file may be. docs/language.md states each of these."""

FILE_BYTES = 1_000_000
TOKENS = 100_000  # in a file and its imports together
BRACKETS = 50  # open at once
FILES = 100  # a file and its imports
DEPTH = 100  # expressions and calls inside one another
STEPS = 200_000  # of evaluation
ERRORS = 50  # shown at once
REPEATS = 500  # errors met, counting the same one each time
SUGGESTIONS = 500  # names compared with a wrong one
WIDTH = 100_000
SAMPLE_ROWS = 100_000_000
SAMPLE_CELLS = 500_000_000  # rows times columns
SAMPLE_OPERATIONS = 10_000_000_000  # rows times operations
