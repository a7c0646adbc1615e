"""Which settings end runaways without corrupting what a model reads?"""
