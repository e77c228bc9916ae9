"""From files and objects to tables, typed columns and graphs."""
