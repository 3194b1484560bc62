"""The reader of delimited text, such as CSV. The rest of `data` knows it by `DelimitedFile`."""
