"""The methods from the papers, for arms whose outcomes are independent and identically distributed.

Each is a `plan` kernel, which chooses the next arm, and a `judge` kernel, which may stop. Both take
(arms, memo, state, stream), as `layout` describes them.
"""
