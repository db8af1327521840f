"""What importing a box changes in the process, and what becomes of it. docs/reference/sandbox.md states the rule.

It is loaded when a box's first module runs, so `use` alone does not pay for it.
"""
