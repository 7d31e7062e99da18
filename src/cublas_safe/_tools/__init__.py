"""What the command line does: its subcommands, and `run`, `audit` and `explain` behind them."""
