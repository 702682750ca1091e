"""Passing an exam by hours of study: gradient descent approaches the maximum-likelihood fit."""

import fastlogit as fl

# Twelve made-up students.
hours = [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5, 6.0]
passed = [0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 1, 1]
students = {"hours": hours, "passed": passed}

for steps in (1, 10, 100, 1000):
    descent = fl.gradient_descent(students, "passed", steps=steps)
    print(f"step {steps:>4}: slope {descent.coef[0]:.4f}, log loss {descent.history[-1]:.4f}")

model = fl.fit(students, "passed")
print(f"\n{model.summary()}\n")
print(f"Chance of passing after 4 hours: {model.probability([4.0])[0]:.0%}")
