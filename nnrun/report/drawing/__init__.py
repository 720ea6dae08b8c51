"""The network diagram: columns of units, their links, one layout, and a writer for each format."""
