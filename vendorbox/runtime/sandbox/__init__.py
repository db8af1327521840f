"""The import router: each import goes to whoever wrote it. docs/sandbox.md gives the rules."""
