"""The command line. The only package that imports click, prints or exits."""
