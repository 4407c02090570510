"""File formats of other tools, one module each.

To add a format, register its reader in importing.py and its name in `settings.Format`. To export
it too, register its encoder in exporting.py and its name in `export_vectors` of cli/queries.py.
"""
