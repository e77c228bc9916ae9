"""The `suffuse` command. Its modules import the library on use, so that `--help` stays quick."""
