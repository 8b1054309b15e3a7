// Makes up formulas, parses them by recursive descent into trees, and evaluates those.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

using Variables = std::unordered_map<std::string, double>;
using Numbers = std::vector<double>;

static const std::map<std::string, std::function<double(const Numbers &)>> functions = {
    {"+", [](const Numbers &n) { return n[0] + n[1]; }},
    {"-", [](const Numbers &n) { return n[0] - n[1]; }},
    {"*", [](const Numbers &n) { return n[0] * n[1]; }},
    {"/", [](const Numbers &n) { return n[1] ? n[0] / n[1] : 0; }},
    {"max", [](const Numbers &n) { return *std::max_element(n.begin(), n.end()); }},
    {"sum", [](const Numbers &n) { return std::accumulate(n.begin(), n.end(), 0.0); }},
};

struct Node {
    virtual ~Node() = default;
    virtual double evaluate(const Variables &variables) const = 0;
};

using Tree = std::unique_ptr<Node>;

struct Number : Node {
    double value;
    explicit Number(double value) : value(value) {}
    double evaluate(const Variables &) const override { return value; }
};

struct Variable : Node {
    std::string name;
    explicit Variable(std::string name) : name(std::move(name)) {}
    double evaluate(const Variables &variables) const override { return variables.at(name); }
};

struct Call : Node {
    std::string name;
    std::vector<Tree> arguments;
    explicit Call(std::string name) : name(std::move(name)) {}
    double evaluate(const Variables &variables) const override
    {
        Numbers values;
        for (const Tree &argument : arguments)
            values.push_back(argument->evaluate(variables));
        return functions.at(name)(values);
    }
};

class Parser {
  public:
    explicit Parser(const std::string &text) : at(text.c_str()) {}
    Tree sum() { return chain('+', '-', &Parser::product); }

  private:
    const char *at;

    Tree product() { return chain('*', '/', &Parser::atom); }

    Tree chain(char one, char other, Tree (Parser::*operand)())
    {
        Tree left = (this->*operand)();
        while (*at == one || *at == other) {
            auto call = std::make_unique<Call>(std::string(1, *at++));
            call->arguments.push_back(std::move(left));
            call->arguments.push_back((this->*operand)());
            left = std::move(call);
        }
        return left;
    }

    Tree atom()
    {
        std::string word;
        while (isalnum(*at))
            word += *at++;
        if (*at != '(' && isdigit(word[0]))
            return std::make_unique<Number>(std::stoi(word));
        if (*at != '(')
            return std::make_unique<Variable>(word);
        auto call = std::make_unique<Call>(word.empty() ? "sum" : word);
        while (*at++ != ')')
            call->arguments.push_back(sum());
        return call;
    }
};

static std::string make_formula(std::minstd_rand &random, int depth)
{
    switch (depth > 12 ? random() % 2 : random() % 6 + (depth < 3 ? 2 : 0)) {
    case 0:
        return std::to_string(random() % 1000);
    case 1:
        return std::string("cell") + char('a' + random() % 26);
    case 2:
        return "(" + make_formula(random, depth + 1) + ")";
    case 3:
        return "max(" + make_formula(random, depth + 1) + "," + make_formula(random, depth + 1) +
               ")";
    default:
        return make_formula(random, depth + 1) + "+-*/"[random() % 4] +
               make_formula(random, depth + 1);
    }
}

int main(int, char **argv)
{
    std::minstd_rand random;
    Variables variables;
    for (char letter = 'a'; letter <= 'z'; letter++)
        variables[std::string("cell") + letter] = letter;
    double total = 0;
    for (int left = atoi(argv[1]); left > 0; left--) {
        std::string formula = make_formula(random, 0);
        total += std::fmod(Parser(formula).sum()->evaluate(variables), 1000);
    }
    printf("%g\n", total);
}
