"""Output compactors: how many tokens do they save, and which facts do they lose?"""
