/* The `linalg` command's arguments. */
#include "command.h"

#include <linalg/version.h>

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_WRONG_RESULT = 1, EXIT_ERROR = 2 };

#define BAD_USAGE(...) LG_FAIL(LINALG_INVALID_ARGUMENT, __VA_ARGS__)

static const char help[] =
    "Usage: linalg COMMAND [OPTIONS] [PROBLEM | -f FILE ...]\n"
    "\n"
    "Commands:\n"
    "  info      list devices, versions and routes\n"
    "  explain   show the route that a problem gets, and why the others lose\n"
    "  check     hold each applicable route against a higher-precision reference\n"
    "            (on a built-in set of problems if none is given)\n"
    "  bench     time ours beside the vendor's library, and check both results\n"
    "  tune      time the candidate routes, and write the winners as a tuning file\n"
    "  measure   time the candidate routes, and print the times for scripts/fit_costs.py\n"
    "\n"
    "A PROBLEM is a workload line, such as:  gemm bf16 m=8192 n=50257 k=768 layout=nt\n"
    "  operators gemm syrk trmm trsm potrf potri potrs getrf getri getrs inverse solve det slogdet\n"
    "            qr qr_complete gelqf geqrf orgqr ormqr lstsq syevd gesvd\n"
    "  dtypes    f16, bf16, f32, f64, i8, u8 (unsigned A with signed B)\n"
    "  keys      m n k layout batch calls out alpha beta precision route\n"
    "            a_strides b_strides c_strides d_strides a_offset b_offset c_offset d_offset\n"
    "            bias bias_dtype activation packed invariant b_dtype\n"
    "            a_scale b_scale d_scale a_zero b_zero d_zero a_scales b_scales a_zeros b_zeros\n"
    "            nrhs side triangle transpose diagonal vectors info in_place rcond rank\n"
    "\n"
    "Options:\n"
    "  -f, --file FILE     read problems from a workload file (- is standard input); may be repeated\n"
    "  --device DEVICE     cpu, cuda or cuda:N (default: the first GPU if there is one, else the CPU)\n"
    "  --cuda VERSION      plan for no newer CUDA than this, such as 7.5\n"
    "  --gpu NAME          explain: plan for a GPU that need not be present, such as h100\n"
    "  --cpu ISA           explain: plan for one core with portable, avx2, avx512 or avx512-vnni\n"
    "  --scratch-cap MIB   cap the scratch memory (default 512)\n"
    "  --all-routes        bench: also time each applicable route\n"
    "  --sweep N           bench, measure: time N random problems, which --seed chooses\n"
    "  --milliseconds N    bench, tune: about how long to time each problem for (default 100)\n"
    "  --repeated          bench: time back-to-back calls on the host's clock, in place of cold calls\n"
    "  --data FAMILY       bench: fill A and B from a family such as gradients or opposed-scales\n"
    "  --peer LIBRARY      bench: on the CPU, also try this OpenBLAS, MKL, oneDNN or LIBXSMM; may be repeated\n"
    "  -o, --output FILE   tune: where to write (default linalg-tuning.txt)\n"
    "  --tuning FILE       bench: follow this tuning file\n"
    "  --costs FILE        plan with these cost models, from scripts/fit_costs.py\n"
    "  --terms             explain: print the work of every candidate, for scripts/fit_costs.py\n"
    "  --seed N            check, bench: seed the random data\n"
    "  --json              print JSON\n"
    "  -h, --help          print this\n"
    "  --version           print the version\n"
    "\n"
    "LINALG_LOG=FILE makes any program that uses the library record its calls as a workload file.\n"
    "The exit status is 1 after a wrong result and 2 after an error.\n";

static linalg_status parse_whole_number(const char *option, const char *text, uint64_t most, uint64_t *number) {
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno != 0 || *number > most)
        return BAD_USAGE("%s is \"%s\"; expected a whole number", option, text);
    return LINALG_OK;
}

static linalg_status parse_device(const char *text, arguments *args) {
    uint64_t index = 0;
    if (strncmp(text, "cuda:", strlen("cuda:")) == 0)
        LG_TRY(parse_whole_number("the index of --device", text + strlen("cuda:"), INT_MAX, &index));
    else if (strcmp(text, "cpu") != 0 && strcmp(text, "cuda") != 0)
        return BAD_USAGE("--device is \"%s\"; expected cpu, cuda or cuda:N", text);
    args->device = (linalg_device){strcmp(text, "cpu") == 0 ? LINALG_CPU : LINALG_CUDA, (int)index};
    args->device_given = true;
    return LINALG_OK;
}

static linalg_status parse_scratch_cap(const char *text, arguments *args) {
    uint64_t mebibytes = 0;
    LG_TRY(parse_whole_number("--scratch-cap", text, INT_MAX, &mebibytes));
    args->context.scratch_cap = mebibytes > 0 ? mebibytes * LG_MIB : 1;
    return LINALG_OK;
}

static linalg_status add_file(const char *path, arguments *args) {
    if (args->source_count == MAX_SOURCES)
        return BAD_USAGE("expected at most %d files", MAX_SOURCES);
    source *added = &args->sources[args->source_count++];
    added->name = path;
    return lg_read_workload(path, &added->problems);
}

static linalg_status add_peer(const char *path, arguments *args) {
    if (args->peer_count == MAX_SOURCES)
        return BAD_USAGE("expected at most %d peers", MAX_SOURCES);
    args->peers[args->peer_count++] = path;
    return LINALG_OK;
}

static linalg_status add_problem(char **words, int count, arguments *args) {
    if (args->source_count > 0)
        return BAD_USAGE("\"%s\" follows -f; expected a problem or files, not both", words[0]);
    lg_text text = {0};
    for (int i = 0; i < count; i++)
        lg_text_add(&text, "%s%s", i > 0 ? " " : "", words[i]);
    text.chars[strcspn(text.chars, "#")] = '\0';
    lg_workload_line *line = malloc(sizeof *line);
    if (!line)
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate the workload");
    args->sources[args->source_count++] = (source){"", {line, 1}};
    return lg_parse_line(text.chars, line);
}

static linalg_status apply_option(int option, const char *word, arguments *args) {
    switch (option) {
    case 'f': return add_file(optarg, args);
    case 'p': return add_peer(optarg, args);
    case 'd': return parse_device(optarg, args);
    case 'c': return lg_parse_cuda_version(optarg, &args->context.max_cuda_version);
    case 's': return parse_scratch_cap(optarg, args);
    case 'e': return parse_whole_number("--seed", optarg, UINT64_MAX, &args->seed);
    case 'w': return parse_whole_number("--sweep", optarg, 1000000, &args->sweep);
    case 'm': return parse_whole_number("--milliseconds", optarg, INT_MAX, &args->milliseconds);
    case 't': return find_family(optarg, &args->data);
    case 'o': args->output = optarg; return LINALG_OK;
    case 'u': args->tuning = optarg; return LINALG_OK;
    case 'k': args->costs = optarg; return LINALG_OK;
    case 'x': args->terms = true; return LINALG_OK;
    case 'i': args->cpu_name = optarg; return LINALG_OK;
    case 'g': args->gpu_name = optarg; return LINALG_OK;
    case 'a': args->all_routes = true; return LINALG_OK;
    case 'r': args->repeated = true; return LINALG_OK;
    case 'j': args->json = true; return LINALG_OK;
    case ':': return BAD_USAGE("%s needs a value; see linalg --help", word);
    default: return BAD_USAGE("%s is not an option; see linalg --help", word);
    }
}

static linalg_status choose_subcommand(const char *name, const arguments *args, subcommand **run) {
    static const struct {
        const char *name;
        subcommand *run;
    } subcommands[] = {{"info", info_command},   {"explain", explain_command}, {"check", check_command},
                       {"bench", bench_command}, {"tune", tune_command},       {"measure", measure_command}};
    for (int i = 0; i < LG_COUNT(subcommands); i++)
        if (strcmp(name, subcommands[i].name) == 0)
            *run = subcommands[i].run;
    if (!*run)
        return BAD_USAGE(
            "the command is \"%s\"; expected info, explain, check, bench, tune or measure (see linalg --help)", name);
    if ((args->tuning || args->peer_count > 0) && *run != bench_command)
        return BAD_USAGE("%s is for bench", args->tuning ? "--tuning" : "--peer");
    if (args->sweep > 0 && *run != bench_command && *run != measure_command)
        return BAD_USAGE("--sweep is for bench and measure");
    if (args->json && (*run == measure_command || args->terms))
        return BAD_USAGE("%s has a format of its own; expected no --json", args->terms ? "--terms" : "measure");
    const int named = (args->gpu_name != NULL) + (args->cpu_name != NULL);
    if (named > 0 && (*run != explain_command || named + args->device_given > 1))
        return BAD_USAGE("%s is for explain, in place of --device", args->gpu_name ? "--gpu" : "--cpu");
    return LINALG_OK;
}

/* Leaves `*run` NULL when there is nothing more to do. */
static linalg_status parse_arguments(int argc, char **argv, arguments *args, subcommand **run) {
    static const struct option options[] = {{"file", required_argument, NULL, 'f'},
                                            {"device", required_argument, NULL, 'd'},
                                            {"cuda", required_argument, NULL, 'c'},
                                            {"cpu", required_argument, NULL, 'i'},
                                            {"gpu", required_argument, NULL, 'g'},
                                            {"scratch-cap", required_argument, NULL, 's'},
                                            {"data", required_argument, NULL, 't'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"tuning", required_argument, NULL, 'u'},
                                            {"costs", required_argument, NULL, 'k'},
                                            {"terms", no_argument, NULL, 'x'},
                                            {"peer", required_argument, NULL, 'p'},
                                            {"seed", required_argument, NULL, 'e'},
                                            {"sweep", required_argument, NULL, 'w'},
                                            {"milliseconds", required_argument, NULL, 'm'},
                                            {"all-routes", no_argument, NULL, 'a'},
                                            {"repeated", no_argument, NULL, 'r'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {NULL, 0, NULL, 0}};
    for (int option; (option = getopt_long(argc, argv, ":f:o:h", options, NULL)) != -1;) {
        if (option == 'h' || option == 'v') {
            option == 'h' ? printf("%s", help) : printf("linalg %s\n", linalg_version());
            return LINALG_OK;
        }
        LG_TRY(apply_option(option, argv[optind - 1], args));
    }
    LG_TRY(choose_subcommand(optind < argc ? argv[optind] : "", args, run));
    if (optind + 1 < argc)
        LG_TRY(add_problem(argv + optind + 1, argc - optind - 1, args));
    if (args->source_count == 0 && args->sweep == 0 && *run != info_command && *run != check_command)
        return BAD_USAGE("%s needs a problem, such as \"gemm f32 m=512 n=512 k=512\", or -f FILE", argv[optind]);
    if (args->source_count > 0 && *run == info_command)
        return BAD_USAGE("info takes no problem");
    return LINALG_OK;
}

int main(int argc, char **argv) {
    arguments args = {
        .context = {.size = sizeof args.context}, .output = "linalg-tuning.txt", .seed = 1, .milliseconds = 100};
    subcommand *run = NULL;
    bool wrong = false;
    linalg_status status = parse_arguments(argc, argv, &args, &run);

    json out = {.file = args.json && run ? stdout : NULL};
    json_object(&out, NULL);
    if (status == LINALG_OK && run)
        status = run(&args, &out, &wrong);
    while (out.depth > 1)
        json_end(&out);
    if (status != LINALG_OK)
        json_string(&out, "error", linalg_last_error());
    json_end(&out);

    if ((fflush(stdout) != 0 || ferror(stdout)) && status == LINALG_OK)
        status = LG_FAIL(LINALG_IO_ERROR, "the output could not be written: %s", strerror(errno));
    if (status != LINALG_OK)
        fprintf(stderr, "linalg: %s\n", linalg_last_error());
    for (int i = 0; i < args.source_count; i++)
        free(args.sources[i].problems.lines);
    return status != LINALG_OK ? EXIT_ERROR : wrong ? EXIT_WRONG_RESULT : EXIT_SUCCESS;
}
