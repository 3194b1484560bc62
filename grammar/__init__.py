"""The grammars of the language, installed as `qkanc.grammar`."""
