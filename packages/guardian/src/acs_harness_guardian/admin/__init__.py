"""What an operator asks of a Guardian, such as its budgets: the operations, and the way to reach them."""
