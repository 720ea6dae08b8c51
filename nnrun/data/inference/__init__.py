"""The one step that decides whether each column is numbers, dates or categories: a `RawTable` to a `Table`."""
