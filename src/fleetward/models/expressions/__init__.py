"""The expression language: parsed and type-checked, then run as bytecode or, with text, in Python."""
