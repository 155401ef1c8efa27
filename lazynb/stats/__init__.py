"""The contract between the engines and the maths: what is asked for, and what comes back."""
