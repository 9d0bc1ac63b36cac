/* Where a member's posts lie in its ring: make_room in node_ring.c, for posts of any sizes, in any
 * exchanges, from any place shortly before the count of bytes wraps around. A post never overlaps
 * one that may still be read, nor the ring's end. And the poster waits only for posts of earlier
 * exchanges, so members that post to each other cannot deadlock. */
#define WITHOUT_RECLAIMING_A_CELL 1
#define WITHOUT_RECLAIMING_BYTES 2
#define WITHOUT_LAP_AT_THE_END 3
#define WITHOUT_EARLY_LAP_ONLY_FIRST 4
#define WITHOUT_LIMIT_OF_HALF_THE_RING 5

#define POSTS 7
#define CELLS 4
#define RING 8
#define EXCHANGE (RING / 2 + (mutation == WITHOUT_LIMIT_OF_HALF_THE_RING))
#define UNITS(start, length) (((1 << (length)) - 1) << (start) % RING)

byte mutation;
chan cells = [CELLS] of { byte, byte }; /* the place and the size of what is not reclaimed */
byte used;                              /* a bit for each unit of those */
byte next_place, place, size, oldest_place, oldest_size;
byte open_posts, open_size; /* of this exchange */

inline reclaim()
{
    cells ? oldest_place, oldest_size;
    used = used & ~UNITS(oldest_place, oldest_size)
}

/* Readers may or may not be done. If they are not, the step runs again from its start. */
inline reclaim_or_wait()
{
    assert(len(cells) > open_posts);
    if
    :: reclaim()
    :: oldest_place = 0; oldest_size = 0; goto waiting
    fi
}

inline clear(start, may_wait)
{
    do
    :: len(cells) == 0 -> break
    :: else ->
        cells ? <oldest_place, oldest_size>;
        if
        :: (start + size - oldest_place & 255) <= RING || mutation == WITHOUT_RECLAIMING_BYTES -> break
        :: else ->
            if
            :: may_wait -> reclaim_or_wait()
            :: !may_wait -> reclaim()
            :: !may_wait -> goto placed
            fi
        fi
    od
}

#define NEXT_LAP ((next_place + RING - 1) / RING * RING & 255)

inline make_room()
{
    if
    :: len(cells) == CELLS && mutation != WITHOUT_RECLAIMING_A_CELL -> reclaim_or_wait()
    :: else
    fi;
    place = next_place;
    if
    :: place % RING + size > RING && mutation != WITHOUT_LAP_AT_THE_END -> place = NEXT_LAP
    :: else ->
        /* Whether an early lap is worth it is a matter of speed, so either choice must do. */
        if
        :: size && (!open_posts || mutation == WITHOUT_EARLY_LAP_ONLY_FIRST) ->
            clear(NEXT_LAP, false);
            place = NEXT_LAP
        :: skip
        fi
    fi;
placed:
    if
    :: size -> clear(place, true)
    :: else
    fi
}

init
{
    byte post;
    c_code { now.mutation = atoi(getenv("MUTATION")); };
    select (next_place : 240 .. 247);
    for (post : 1 .. POSTS) {
        atomic {
            if
            :: open_posts = 0; open_size = 0
            :: open_posts < CELLS
            fi;
            /* A post without a size is in its cell. */
            do
            :: open_size + size < EXCHANGE -> size++
            :: break
            od
        };
waiting:
        place = 0;
        atomic {
            make_room();
            assert(len(cells) < CELLS && place % RING + size <= RING && !(used & UNITS(place, size)));
            cells ! place, size;
            used = used | UNITS(place, size);
            next_place = place + size & 255;
            open_posts++;
            open_size = open_size + size;
            place = 0; size = 0; oldest_place = 0; oldest_size = 0
        }
    }
}
