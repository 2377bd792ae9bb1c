"""Monte Carlo tests: estimates from simulated paths, held against statements."""
