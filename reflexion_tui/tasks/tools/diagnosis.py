async def diagnose(evaluator, calls):
    return []
