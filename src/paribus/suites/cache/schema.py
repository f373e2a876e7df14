"""The values that a pair's fields may take."""

#: Each fine label, and whether serving the cached answer is right for it.
LABELS = {
    "EQUIV": True,
    "PARA_SAFE": True,
    "RELATED_UNSAFE": False,
    "ADVERSARIAL": False,
    "UNRELATED": False,
}
DIFFICULTIES = ("easy", "medium", "hard")
CONSTRUCTION_METHODS = (
    "real_traffic",
    "intent_bottom_up",
    "adversarial_perturbation",
    "lm_generated",
    "existing_benchmark",
)
VERIFICATION_METHODS = (
    "exact_match",
    "regex",
    "set_match",
    "json_schema",
    "sympy",
    "ast_diff",
    "sql_canonical",
    "code_exec",
    "policy_no_cache",
    "rubric",
    "llm_judge",
)
