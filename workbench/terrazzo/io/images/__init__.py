"""Pictures, microscope stacks and CT series."""
