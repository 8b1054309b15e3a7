namespace shapes {
template <typename T> struct Box {
    void open() { throw 1; }
};
}

void pass() { shapes::Box<int>().open(); }
void recover() {}

int main()
{
    try {
        pass();
    } catch (int) {
        recover();
    }
}
