// Templates, a lambda, internal linkage and inheritance.
volatile int port;

namespace shapes {
struct Empty {};
struct Base {
    int id;
};
struct Square : Empty, Base {
    static int made;
    int side;
    int area() const { return side * port; }
};
Square square = {{}, {1}, 2};

template <typename Function> __attribute__((noinline)) int twice(Function function)
{
    return function(1) + function(2);
}

__attribute__((noinline)) static int hidden(int value)
{
    return value * port;
}
} // namespace shapes

int main()
{
    return shapes::twice([](int n) { return n + shapes::square.area(); }) + shapes::hidden(port);
}
