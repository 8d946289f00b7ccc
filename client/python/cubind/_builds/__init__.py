"""Puts `cubind cc` in front of the compilers that Python packages run.

A command is changed only as it starts. By then the package has chosen and probed its compiler, and
has made its own keys, as it does without cubind. docs/reference/jit-builds.md has the rules.
"""
