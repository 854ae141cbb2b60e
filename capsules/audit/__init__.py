"""Reading the ledger, and checking that it and every payload are as they were written."""
