"""Users' numbers, arrays and tables, read and checked against wires."""
