/* Lines of `number ... index:value ...` as arrays.
 *
 * A row opens with n_leading plain numbers: a label, none, or a support vector's coefficients.
 * Lines end in LF, CR LF or CR. Blank lines are no rows, and # starts a comment.
 */
#ifndef SVMFAST_PARSER_H
#define SVMFAST_PARSER_H

#include "decimals.h"

typedef enum { NO_FAULT, BAD_LEADING, MALFORMED, OUT_OF_RANGE, UNSORTED, NOT_FINITE } Fault;

/* Whole lines for one thread. The last one has its line break. */
typedef struct {
    const char *text, *end;
    ptrdiff_t n_leading;
    /* `measure` sets these to upper bounds, and `parse` to the counts. */
    ptrdiff_t n_rows, n_entries;
    /* Where `parse` writes. Lines count from 1 and entries from 0, within the piece. */
    double *leading;
    int64_t *row_ends, *line_numbers;
    int32_t *indices;
    double *values;
    /* What else it finds. After a fault, the last line read is the faulty one. */
    ptrdiff_t n_lines, first_blank_line;
    int32_t highest_index;
    Fault fault;
    const char *last_line;
} Piece;

static inline int is_break(char c) { return c == '\n' || c == '\r'; }
static inline int is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }
static inline int ends_row(char c) { return is_break(c) || c == '#'; }
static inline int ends_word(char c) { return is_blank(c) || ends_row(c); }

static inline const char *skip_blanks(const char *p)
{
    while (is_blank(*p))
        p++;
    return p;
}

/* The start of the next line. */
static inline const char *after_line(const char *p, const char *end)
{
    while (!is_break(*p))
        p++;
    return p + 1 + (*p == '\r' && p + 1 < end && p[1] == '\n');
}

static void measure(Piece *piece)
{
    enum { RUN = 240 }; /* counts of a byte each let the compiler use whole vectors */
    ptrdiff_t n_bytes = piece->end - piece->text;
    piece->n_rows = piece->n_entries = 0;
    for (ptrdiff_t first = 0; first < n_bytes; first += RUN) {
        const char *run = piece->text + first;
        ptrdiff_t length = n_bytes - first < RUN ? n_bytes - first : RUN;
        unsigned char n_breaks = 0, n_colons = 0;
        for (ptrdiff_t i = 0; i < length; i++) {
            n_breaks += (run[i] == '\n') | (run[i] == '\r');
            n_colons += run[i] == ':';
        }
        piece->n_rows += n_breaks;
        piece->n_entries += n_colons;
    }
    /* A leading number takes two bytes, so short lines cannot claim memory for long rows. */
    if (piece->n_leading && piece->n_rows > n_bytes / (2 * piece->n_leading))
        piece->n_rows = n_bytes / (2 * piece->n_leading) + 1;
}

/* Past SVMlight's qid:word, if that is next. */
static const char *skip_query(const char *p)
{
    if (p[0] != 'q' || p[1] != 'i' || p[2] != 'd' || *skip_blanks(p + 3) != ':')
        return p;
    const char *word = skip_blanks(skip_blanks(p + 3) + 1);
    const char *after = word;
    while (!ends_word(*after) && *after != ':')
        after++;
    return after > word && *after != ':' ? skip_blanks(after) : p;
}

/* Reads `index:` and returns what follows it, or NULL. An index out of range comes back as -1. */
static inline const char *read_index(const char *p, int64_t *index)
{
    int negative = 0;
    if (!is_digit(*p)) {
        negative = *p == '-';
        if (!(negative || *p == '+') || !is_digit(*++p))
            return NULL;
    }
    const char *first = p;
    uint64_t number = 0;
    p = read_digits(p, &number);
    int fits = fit_a_word(first, p - first) && number <= (negative ? 0 : INT32_MAX);
    *index = fits ? (int64_t)number : -1;
    if (*p != ':')
        p = skip_blanks(p);
    return *p == ':' ? skip_blanks(p + 1) : NULL;
}

/* Reads the row at *at, and moves that to its comment or line break. */
static inline Fault parse_row(Piece *piece, const char **at)
{
    const char *p = *at, *end = piece->end;
    double *leading = piece->leading + piece->n_rows * piece->n_leading;
    for (ptrdiff_t i = 0; i < piece->n_leading; i++) {
        p = read_number(p, end, leading + i);
        if (!p || !ends_word(*p))
            return BAD_LEADING;
        p = skip_blanks(p);
    }
    p = skip_query(p);
    int32_t *indices = piece->indices;
    double *values = piece->values;
    ptrdiff_t n_entries = piece->n_entries;
    int64_t index, previous = -1;
    for (; !ends_row(*p); previous = index, n_entries++) {
        double value;
        p = read_index(p, &index);
        if (p)
            p = read_number(p, end, &value);
        if (!p || !ends_word(*p))
            return MALFORMED;
        if (index <= previous)
            return index < 0 ? OUT_OF_RANGE : UNSORTED;
        if (!isfinite(value))
            return NOT_FINITE;
        indices[n_entries] = (int32_t)index;
        values[n_entries] = value;
        p = skip_blanks(p);
    }
    if (previous > piece->highest_index)
        piece->highest_index = (int32_t)previous;
    piece->n_entries = n_entries;
    piece->row_ends[piece->n_rows] = n_entries;
    piece->line_numbers[piece->n_rows++] = piece->n_lines;
    *at = p;
    return NO_FAULT;
}

static void parse(Piece *shared)
{
    Piece piece = *shared; /* or threads would write to one cache line */
    piece.n_rows = piece.n_entries = piece.n_lines = piece.first_blank_line = 0;
    piece.highest_index = 0;
    piece.fault = NO_FAULT;
    for (const char *p = piece.text; p < piece.end && !piece.fault; p = after_line(p, piece.end)) {
        piece.last_line = p;
        piece.n_lines++;
        p = skip_blanks(p);
        if (!ends_row(*p))
            piece.fault = parse_row(&piece, &p);
        else if (*p != '#' && !piece.first_blank_line)
            piece.first_blank_line = piece.n_lines;
    }
    *shared = piece;
}

#endif
