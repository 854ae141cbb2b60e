"""Where a cut reads rows from. Each kind gives its catalog, its schema and the rows of a query."""
