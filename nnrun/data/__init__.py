"""Files to tables, and tables to the arrays that a network reads."""
