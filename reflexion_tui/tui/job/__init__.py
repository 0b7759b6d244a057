"""The screens for a job. Only `operations` may import what loads NumPy."""
