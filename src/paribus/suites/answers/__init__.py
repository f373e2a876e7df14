"""Questions with known answers: which prompt, model or function gets more of them right?"""
