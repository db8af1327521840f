"""A list, an array or a tensor that has crossed has a twin. Edits pass between the two while both are in use."""
