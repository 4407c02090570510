"""One module for each stage of dvc.yaml. `wordshapes stage NAME ENTRY` calls its `main`."""
