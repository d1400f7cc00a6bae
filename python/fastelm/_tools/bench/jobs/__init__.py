"""The work that both `fastelm bench` and the asv suite time.

asv runs these modules against the builds of older commits, so they use only the public names of
fastelm, and look each up when a job is made.
"""
