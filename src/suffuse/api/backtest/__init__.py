"""`backtest`, and its result."""
