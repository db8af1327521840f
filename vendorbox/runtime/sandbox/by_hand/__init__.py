"""For code that goes round the import system, and reads or compiles a box's file by hand."""
