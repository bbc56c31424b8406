"""The linear core: a design with named terms, one least-squares fit, and contrasts of it."""
