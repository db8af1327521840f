"""How the files of a repo import each other."""
