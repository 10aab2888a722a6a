"""What a drop's shape says about its liquid: tension, contact angles, relaxation and oscillation.

All of it works on outlines and numbers, and knows nothing of pictures, tables or results.
"""
