"""Linear models of vote shares: training targets, the link function, the optimizer and heads."""
