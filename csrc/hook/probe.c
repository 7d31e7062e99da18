/* An empty library. Loading it makes the dynamic loader call our hook; see patch.c. */
typedef int cs_nothing;
