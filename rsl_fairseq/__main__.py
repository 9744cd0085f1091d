"""`python -m rsl_fairseq` is `rsl`."""

from rsl_fairseq.cli.main import main

main()
