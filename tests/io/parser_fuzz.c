/* Fuzzes svmfast/_io's C code against the C library, with no Python: `parser_fuzz ROUNDS [SEED]`.
 * Every buffer has an allocation of its exact size, so that the sanitizers see any overrun. */
#include "parser.h"

static uint64_t state = 0x9e3779b97f4a7c15;

static uint64_t next(void)
{
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static int below(int n) { return (int)(next() >> 20 & 0xfffffff) % n; }

static void require(int holds, const char *what, const char *text)
{
    if (!holds) {
        fprintf(stderr, "%s: %s\n", what, text);
        exit(1);
    }
}

static char *with_break(const char *text, size_t length)
{
    char *copy = memcpy(malloc(length + 1), text, length);
    copy[length] = below(2) ? '\n' : '\r';
    return copy;
}

/* Any bits, usual sizes, short decimals, ties in decimal, and neighbours of powers of ten. */
static double some_double(void)
{
    uint64_t bits = next();
    double value;
    memcpy(&value, &bits, sizeof value);
    switch (below(5)) {
    case 0: return isnan(value) ? 0 : value;
    case 1: return ldexp((double)(int64_t)bits, below(400) - 260);
    case 2: return (below(2000001) - 1000000) / exact_powers[below(12)];
    case 3: return ldexp(below(1 << 22), -below(30));
    default: return nextafter(pow(10, below(120) - 60), below(2) ? 0 : INFINITY);
    }
}

static void check_reading(const char *text)
{
    size_t length = strlen(text);
    char *copy = with_break(text, length), *their_end;
    double ours, theirs = strtod(text, &their_end);
    const char *our_end = read_number(copy, copy + length + 1, &ours);
    require(our_end == copy + length && !*their_end, "not read to its end", text);
    require(!memcmp(&ours, &theirs, sizeof ours), "misread", text);
    free(copy);
}

static void check_writing(double value, int precision)
{
    char expected[64], *text = malloc(MAX_NUMBER_BYTES + 1);
    *write_number(text, value, precision) = 0;
    snprintf(expected, sizeof expected, "%.*g", precision ? precision : 17, value);
    if (precision == SHORTEST)
        require(strtod(text, NULL) == value, "does not read back", expected);
    else
        require(!strcmp(text, expected), "miswritten", expected);
    check_reading(text);
    free(text);
}

static void check_numbers(void)
{
    char text[1200];
    double value = some_double();
    check_writing(value, 17);
    check_writing(value, 6);
    check_writing(value, below(18));
    /* Half-way between two doubles, to some or all of its digits, and a little past that. */
    long double tie = ((long double)value + nextafter(value, 0)) / 2;
    int length = snprintf(text, sizeof text, "%.*Le", below(30) ? 14 + below(8) : 800, tie);
    check_reading(text);
    if (length > 800) {
        strchr(text, 'e')[-1] = '1';
        check_reading(text);
    }
    length = 0;
    int n_digits = 1 + below(26), point = below(n_digits + 2), n_zeros = below(3) ? 0 : below(26);
    for (int i = 0; i < n_digits; i++) {
        if (i == point)
            text[length++] = '.';
        text[length++] = i < n_zeros ? '0' : (char)('0' + below(10));
    }
    snprintf(text + length, 16, below(2) ? "" : "E%+d", below(9) ? below(140) - 70 : below(800) - 400);
    check_reading(text);
}

static size_t some_lines(char *text, int n_leading)
{
    static const char *const odd[] = {
        ":", " ", "\t", "\n", "\r", "\r\n", "#", "qid:", "q", "-", "+", ".", "e", "nan", "infinit",
        "0", "12345678", "2147483647", "99999999999999999999", "1e999", "\xff", "e99999999999999999",
    };
    size_t length = 0;
    for (int n_lines = below(4); n_lines >= 0; n_lines--) {
        for (int i = 0; i < n_leading; i++)
            length += (size_t)sprintf(text + length, "%.*g ", 1 + below(17), some_double());
        for (int index = below(9); index < 12; index += 1 + below(9))
            length += (size_t)sprintf(text + length, "%d:%.*g ", index, below(17), below(999) / 7.);
        text[length++] = '\n';
    }
    for (int n_changes = below(4); n_changes; n_changes--) {
        const char *word = odd[below(sizeof odd / sizeof *odd)];
        size_t at = (size_t)below((int)length), size = strlen(word);
        if (below(2)) {
            memmove(text + at + size, text + at, length - at);
            memcpy(text + at, word, size);
            length += size;
        } else {
            text[at] = below(2) ? *word : (char)below(256);
        }
    }
    return below(2) ? length - 1 : (size_t)below((int)length);
}

static Fault check_lines(void)
{
    char text[2000];
    Piece piece = {.n_leading = below(4)};
    size_t length = some_lines(text, below(8) ? (int)piece.n_leading : 0);
    char *copy = with_break(text, length);
    text[length] = 0;
    piece.text = copy;
    piece.end = copy + length + 1;
    measure(&piece);
    size_t n_rows = (size_t)piece.n_rows, n_entries = (size_t)piece.n_entries;
    piece.leading = malloc(n_rows * (size_t)piece.n_leading * sizeof(double));
    piece.row_ends = malloc(n_rows * sizeof(int64_t));
    piece.line_numbers = malloc(n_rows * sizeof(int64_t));
    piece.indices = malloc(n_entries * sizeof(int32_t));
    piece.values = malloc(n_entries * sizeof(double));
    parse(&piece);
    require(piece.last_line >= piece.text && piece.last_line < piece.end, "no such line", text);
    for (ptrdiff_t row = 0, k = 0; row < piece.n_rows; row++)
        for (int32_t previous = -1; k < piece.row_ends[row]; previous = piece.indices[k++])
            require(piece.indices[k] > previous && piece.indices[k] <= piece.highest_index
                    && isfinite(piece.values[k]), "a bad entry", text);
    void *buffers[] = {copy, piece.leading, piece.row_ends, piece.line_numbers, piece.indices,
                       piece.values};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        free(buffers[i]);
    return piece.fault;
}

int main(int n_words, char **words)
{
    long counts[NOT_FINITE + 1] = {0};
    state += n_words > 2 ? strtoull(words[2], NULL, 10) : 0;
    init_decimals();
    for (long round = atol(words[1]); round > 0; round--) {
        check_numbers();
        counts[check_lines()]++;
    }
    for (int fault = NO_FAULT; fault <= NOT_FINITE; fault++) {
        printf("outcome %d: %ld\n", fault, counts[fault]);
        require(counts[fault] > 0, "an outcome never came up", "run more rounds");
    }
    return 0;
}
