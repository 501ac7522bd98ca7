"""Has anything become slower, or less accurate?"""
