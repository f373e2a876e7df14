"""Semantic caches: should the answer cached for one query be served for another?"""
