"""The checks that every h2go harness must pass, and the means to test one against its real program."""
