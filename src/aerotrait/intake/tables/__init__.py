"""Adding tables that hold flights, or plots without shapes."""
